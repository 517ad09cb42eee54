"""opstat.profile() round a PyTorch model that has already run. release/ has the other runtimes."""

from tests.python.in_place import give_package
from tests.runtimes.stock import PROGRAMS, TORCH, marking
from tests.system.harness import processes_in
from tests.system.test_explain import LOW, keep_roofs
from tests.system.test_unprivileged import REFUSED


def test_one_call_has_the_ops_of_a_steady_inference_of_run_twice_over(machine):
    steady = marking(machine, TORCH, PROGRAMS / "profiled.py", "unchanged", 2).stage("steady")
    expected = {op["name"]: op["calls"] for op in steady["ops"]}
    assert expected["0"] == expected["aten::conv2d"] == 1

    give_package(machine)
    assert machine.call(TORCH, PROGRAMS / "profiled.py", "pytorch").stderr == ""
    for capture in ("1.opstat", "2.opstat"):
        (process,) = processes_in(machine.call("opstat", "report", "--format=json", capture).stdout)
        assert process.calls == expected
        assert process.mishaps == (0, 0, 0)
        assert process.stage("steady")["iterations"] == 1
        assert sum(thread.get("marks", 0) for thread in process["threads"]) == 2


def test_without_perf_event_open_layers_have_counts_and_limits(machine):
    give_package(machine)
    keep_roofs(machine, gops=LOW, gbps=1)
    assert machine.call(*REFUSED, TORCH, PROGRAMS / "profiled.py", "pytorch").stderr == ""
    for capture in ("1.opstat", "2.opstat"):
        (process,) = processes_in(
            machine.call("opstat", "explain", "--format=json", capture).stdout
        )
        assert process.mishaps == (0, 0, 0)
        assert [process.calls[name] for name in ("0", "1", "2", "aten::conv2d")] == [1] * 4
        (layer,) = (row for row in process.stage("steady")["layers"] if row["name"] == "0")
        assert layer["limit"]["bound"] == "compute"
        cpu = layer["counters"]["task-clock"]
        assert 0 < cpu["workers"] < cpu["self"] and not cpu.get("partial_calls")
        assert sum("`--cap-add PERFMON`" in note for note in process["notes"]) == 1


def test_children_that_are_forked_in_a_block_wait_for_no_lock(machine):
    give_package(machine)
    machine.call(TORCH, PROGRAMS / "profiled.py", "forks", machine.installed / "test-bin")
