"""--tail, on a program whose calls are now and then slow for planted reasons."""

import re

import pytest
from harness import FAVOURED, processes_in

PLANTED = {
    "faults": "page-faults",
    "sleep": "off-cpu",
    "work": "more-work",
    "pool-work": "more-work",
}


def check_reasons(process):
    for name, reason in PLANTED.items():
        for op in (name, f"around-{name}"):
            tail = process.ops[op]["tail"]
            slowest = tail["slowest"]
            # Priority is no help against another cgroup's or session's load. Half of the slow calls
            # may then really spend half of their time off the CPU.
            work_ns = slowest["counters"]["task-clock"]["mean"] if name == "faults" else 30e6
            was_held_up = tail["reason"] == "off-cpu" and slowest["wall_ns"] > 1.5 * work_ns
            assert tail["reason"] == reason or was_held_up, op
            assert (tail["calls"], tail["slowest"]["calls"]) == (200, 4)


def test_reasons_and_figures_from_a_run_and_from_its_capture(machine):
    options = ["--tail", "p98", "-o", "a.opstat"]
    process = machine.run("slow-at-times", options=options, before=FAVOURED)
    check_reasons(process)
    tails = {name: op["tail"] for name, op in process.ops.items()}
    faults = [tails["faults"][calls]["counters"]["page-faults"] for calls in ("median", "slowest")]
    assert faults[0] == {"mean": 0, "method": "exact"}
    assert 20_000 <= faults[1]["mean"] < 20_010
    assert tails["sleep"]["slowest"]["off_cpu_ns"] > 29e6
    assert tails["pool-work"]["slowest"]["counters"]["task-clock"]["mean"] > 29e6

    def report(*more):
        return machine.call("opstat", "report", "a.opstat", *more).stdout

    (again,) = processes_in(report("--tail=98", "--format=json"))
    assert {name: op["tail"] for name, op in again.ops.items()} == tails
    (longest,) = processes_in(report("--tail=100", "--stage=all", "--format=json"))
    for op in longest["ops"]:
        assert op["tail"]["calls"] == 201
        assert op["tail"]["slowest"]["wall_ns"] == pytest.approx(op["time_ns"]["max"], rel=0.05)
    assert not any("tail" in layer for layer in again["layers"])
    assert "tail" not in processes_in(report("--format=json"))[0].ops["work"]
    table = report("--tail=98", "--op=sleep")
    assert re.search(r"\nsleep +median of 200 .*\n +slowest 4 .* off the CPU\n", table)


def test_of_a_server_that_goes_on(machine):
    machine.start_daemon(mode=None)
    server = machine.start(*FAVOURED, "scenarios", "slow-at-times", 1)
    server.expect("done")
    check_reasons(machine.report(server, "--tail=98"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--tail=0.99"], "a percentile from 75 to 100"),
        (["--tail=99", "--simulate"], "no times"),
        (["--tail=99", "--format=csv"], "no place for --tail"),
        (["--tail=99", "--by=thread"], "takes no --by thread"),
        (["--tail=99", "--stage=load"], "steady or all"),
    ],
)
def test_refusals_come_before_the_run(machine, options, cause):
    refused = machine.call("opstat", "run", *options, "touch", "ran", status=2)
    assert cause in refused.stderr
    assert not (machine.folder / "ran").exists()
