"""Calls that cross the boundaries of inferences, and work that differs from call to call."""

import subprocess
from pathlib import Path

import pytest

from tests.system.harness import processes_in

LIVE_AND_CAPTURED = pytest.mark.parametrize("options", [[], ["-o", "capture"]])


def steady_ops(process):
    return {op["name"]: op for op in process.stage("steady")["ops"]}


@LIVE_AND_CAPTURED
def test_a_scope_that_closes_after_its_inference(machine, options):
    process = machine.run("scope-after", options=options)
    step = steady_ops(process)["step"]
    assert (step["calls"], step["counters"]["page-faults"]["self"]) == (10, 1000)
    assert process.calls == {"step": 11}


@LIVE_AND_CAPTURED
def test_an_op_around_the_whole_loop(machine, options):
    process = machine.run("around-loop", options=options)
    faults = {name: op["counters"]["page-faults"] for name, op in steady_ops(process).items()}
    assert (faults["inner"]["self"], faults["loop"]["self"]) == (1000, 10_000)
    assert process.stage("steady")["total"]["page-faults"] == faults["loop"]["total"] == 11_000
    assert process.calls == {"loop": 1, "inner": 11}


def test_the_table_has_the_op_around_the_loop(machine):
    table = machine.call("opstat", "run", "-e", "page-faults", "scenarios", "around-loop").stderr
    rows = {words[0]: words[1:] for words in map(str.split, table.splitlines()) if words}
    assert [rows[name][-1] for name in ("loop", "inner", "TOTAL")] == ["1000", "100", "1100"]
    calls, wall, _ = rows["loop"]
    assert calls == "0" and float(wall) > 0


@LIVE_AND_CAPTURED
def test_work_that_varies_is_summed(machine, options):
    process = machine.run("varying-work", 1999, 3, options=options, stdin=subprocess.DEVNULL)
    assert process.calls == {"attend": 3 * 1999}
    # The mean of 1 to 1,999, times that of the threads' factors.
    assert process.ops["attend"]["work"] == {"flops": 1000 * 2, "bytes": 2000 * 2}


def test_work_that_varies_takes_no_memory(machine):
    def resident_pages(calls):
        program = machine.start("scenarios", "varying-work", calls)
        program.expect("done")
        return int(Path(f"/proc/{program.pid}/statm").read_text().split()[1])

    assert resident_pages(1_000_000) < resident_pages(10) + 100  # 40 bytes a call would be 10,000


def test_a_simulation_has_no_work_where_it_varies(machine):
    run = ("opstat", "run", "--simulate", "--format=json", "--report=report", "--")
    machine.call(*run, "scenarios", "varying-work", 5, stdin=subprocess.DEVNULL)
    (process,) = processes_in((machine.folder / "report").read_text())
    assert process.calls == {"attend": 5} and "work" not in process.ops["attend"]
