"""opstat.profile() round a PyTorch model that has already run. release/ has the other runtimes."""

from tests.python.in_place import give_package
from tests.runtimes.stock import PROGRAMS, TORCH, marking
from tests.system.harness import processes_in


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
