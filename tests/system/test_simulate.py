"""`opstat run --simulate`, against arithmetic."""

import platform
import shutil
import signal
import subprocess

import pytest

from tests.system.matmuls import check_matmuls

SIMULATE = ["--simulate", "--cache", "L1 = 32KB, ll=1m"]
MISSES = "L1-dcache-load-misses"


def test_matrix_by_rows_and_by_columns(machine):
    first, second = (machine.run("matrix", options=SIMULATE) for _ in range(2))
    for op, misses in {"by rows": 65_536, "by columns": 1_048_576}.items():
        print(op, first.count(op, MISSES))
        assert first.count(op, MISSES)[0] == pytest.approx(misses, rel=0.01)
        assert first.ops[op]["counters"] == second.ops[op]["counters"]
    assert first.count("by rows", "cache-misses")[0] == pytest.approx(65_536, rel=0.01)
    assert first.count("by a worker", MISSES)[2] == pytest.approx(65_536, rel=0.01)
    assert "32768 B, 64 B, 8-way" in first.event(MISSES)["meaning"]


def test_loads_whose_values_are_never_used_miss_too(machine):
    process = machine.run("unused-loads", options=SIMULATE)
    for event in (MISSES, "cache-misses"):
        assert process.count("unused loads", event)[0] == pytest.approx(65_536, rel=0.01)


def test_matmuls_show_their_known_traffic(machine):
    process = machine.run("matmuls", 1, options=[*SIMULATE, "-e", "instructions,dram-bytes"])
    check_matmuls(process, "simulated")


def test_a_cache_size_with_a_fraction(machine):
    (process,) = machine.run_all("hello", options=["--simulate", "--cache", "ll=1.25M"])
    assert f"{1280 * 1024} B, 64 B, 20-way" in process.event("cache-misses")["meaning"]


def test_instructions_of_a_known_loop(machine):
    process = machine.run("loop", 100_000, 3, options=SIMULATE)
    print(process.count("loop", "instructions"))
    assert process.count("loop", "instructions")[0] == pytest.approx(300_000, abs=30)


def test_helpers_children_and_exit_status(machine):
    script = "scenarios fork; scenarios workers 1; exit 3"
    processes = machine.run_all("sh", "-c", script, options=SIMULATE, status=3)
    parent, child, helped = (process for process in processes if process["has_markers"])
    assert (parent.calls, child.calls) == ({"shared-handle": 7}, {"shared-handle": 5})
    assert helped.count("large", "instructions")[2] == pytest.approx(10_000_000, abs=200)


def test_every_output_says_simulated(machine):
    (process,) = machine.run_all("hello", options=["--simulate", "-e", "instructions,cycles"])
    assert process["mode"] == process.event("instructions")["source"] == "simulated"
    assert process.ops["fill"]["counters"]["instructions"]["method"] == "simulated"
    assert not process.event("cycles")["available"]
    assert machine.run_all("hello", options=SIMULATE)[0].ops["fill"]["derived_method"] == {
        "mpki": "simulated",
        "miss_rate": "simulated",
    }
    for command in ("hello", "true"):
        for form in ("table", "csv"):
            assert (
                "simulated"
                in machine.call("opstat", "run", "--simulate", "--format", form, command).stderr
            )


@pytest.mark.bulk
@pytest.mark.patient
def test_resnet_gets_misses_for_each_layer(machine):
    (process,) = machine.run_all("resnet", 1, 32, options=SIMULATE)
    convolutions = [op for op in process["ops"] if op["type"] == "conv2d"]
    assert len(convolutions) == 20
    assert all(op["counters"]["cache-misses"]["self"] > 0 for op in convolutions)
    # At least the weights that fall on a 2 by 2 image must be read.
    assert process.count("layer3.1.conv1", "cache-misses")[0] >= 256 * 256 * 4 * 4 / 64


def test_missing_valgrind_is_named(machine):
    machine.env["PATH"] = str(machine.installed / "bin")
    assert (
        "install the package valgrind"
        in machine.call("opstat", "run", "--simulate", "hello", status=125).stderr
    )


def test_call_that_began_earlier_has_all_since(machine):
    process = machine.run("hindsight", 100_000, options=["--simulate"])
    assert process.calls == {"delegate": 3}
    assert process.count("delegate", "instructions")[0] == pytest.approx(1_200_000, rel=0.02)


def test_only_the_chosen_inferences_are_simulated_after_one_that_warms_the_caches(machine):
    def counts(*window, command=("scenarios", "long-load", 1_000_000)):
        (process,) = machine.run_all(*command, options=[*SIMULATE, *window])
        assert machine.output == "ended\n" and process.mishaps == (0, 0, 0)
        misses, instructions = (
            process.count("read", e)[0] for e in ("cache-misses", "instructions")
        )
        return process.calls["read"], misses, instructions

    calls, misses, first = counts("--iterations=1")
    assert calls == 1 and misses == pytest.approx(1024, abs=30)
    calls, misses, third = counts("--warmup=2", "--iterations=1")
    assert calls == 1 and misses < 30
    turn = (third - first) / 20_000  # each inference has 10,000 more
    assert turn == pytest.approx(round(turn), abs=0.1) and 2 <= round(turn) <= 4
    assert counts("--warmup=2", command=("sh", "-c", "scenarios long-load; true"))[0] == 3


@pytest.mark.bulk
def test_workers_that_began_before_the_window_are_counted_in_it(machine):
    machine.env["OMP_NUM_THREADS"] = "2"

    def misses(*window):
        (process,) = machine.run_all("resnet", 3, 8, options=[*SIMULATE, *window])
        calls = process.calls["layer3.1.conv1"]
        return [count / calls for count in process.count("layer3.1.conv1", "cache-misses")]

    assert misses("--warmup=2") == pytest.approx(misses(), rel=0.02)


def test_a_window_that_never_opens_is_no_table_of_zeros(machine):
    for scenario in ("long-load", "nested"):
        run = ("opstat", "run", "--simulate", "--warmup=5", "scenarios", scenario)
        assert "nothing was simulated" in machine.call(*run, status=125).stderr
    assert machine.run("nested", options=[*SIMULATE, "--iterations=2"]).calls["inner"] == 10


def test_each_forked_worker_has_its_own_window(machine):
    window = [*SIMULATE, "--warmup=2", "--iterations=3"]
    workers = machine.run_all("scenarios", "pre-fork", options=window, stdin=subprocess.DEVNULL)
    assert [worker.calls for worker in workers] == [{"op": 3}] * 3
    misses = sorted(worker.count("op", "cache-misses")[0] for worker in workers)
    assert misses == pytest.approx([300, 600, 900], abs=20)


def test_an_interrupted_simulation_adds_up_and_blames_nothing_else(machine):
    for inference in (0, 2):
        run = {"options": SIMULATE, "status": -signal.SIGTERM}
        process = machine.run("long-load", 3_000_000, 5, inference, **run)
        assert "static-program" not in [caveat["kind"] for caveat in process["caveats"]]
        assert process["total"]["instructions"] >= 6_000_000
    assert process.count("read", "instructions")[0] < process["total"]["instructions"] / 100


@pytest.mark.bulk
def test_many_threads_and_odd_paths(machine):
    folder = machine.folder / "100% a folder"
    folder.mkdir()
    machine.env["TMPDIR"] = str(folder)
    program = shutil.copy(machine.installed / "test-bin/scenarios", folder)
    (process,) = machine.run_all(program, "crowd-of-threads", options=SIMULATE)
    assert (process.calls, process["command"]) == ({"op": 1}, "scenarios")


@pytest.mark.parametrize("cause", ["AVX-512"] * (platform.machine() == "x86_64"))
def test_an_unknown_instruction_is_named(machine, cause):
    process = machine.run("wide-vectors", options=SIMULATE, status=-signal.SIGILL)
    assert any(cause in note for note in process["notes"])
