"""Each finding, with a program that earns it and one that does not."""

import os
from pathlib import Path

import pytest
from harness import FAVOURED, needs_root, processes_in, wait_until


def findings_of(process):
    return {finding["kind"]: finding for finding in process["findings"]}


@pytest.mark.parametrize(
    ("scenario", "kind", "op", "options"),
    [
        ("missing", "many-misses", "walk", ["--simulate", "--cache=ll=8M"]),
        ("spinning", "mostly-waiting", "barrier", []),
        ("dozing", "mostly-off-cpu", "fetch", []),
        ("uneven", "straggler", "split", []),
        ("allocating", "faults-each-call", "scratch", []),
        ("tiny", "too-short", "add", []),
    ],
)
def test_only_the_troubled_program_earns_it(machine, scenario, kind, op, options):
    troubled = findings_of(machine.run(scenario, 1, options=options, before=FAVOURED))
    assert troubled[kind]["op"] == op
    assert kind not in findings_of(machine.run(scenario, 0, options=options, before=FAVOURED))
    figures = troubled[kind]["figures"]
    if kind == "many-misses":
        assert 400_000 <= figures["misses"] < 400_100
        assert "simulated" in troubled[kind]["text"]
    elif kind == "mostly-waiting":
        assert figures["waiting_ns"] / figures["cpu_ns"] == pytest.approx(0.8, abs=0.1)
    elif kind == "straggler":
        assert figures["times_mean"] == pytest.approx(1.8, abs=0.15)
    elif kind == "faults-each-call":
        assert (figures["calls_with_faults"], figures["faults"]) == (10, 1000)


def test_findings_are_under_the_table_of_a_run_and_of_its_capture(machine):
    told = "Faults on every call: scratch (100% of the ops' time) has page faults in 10 of 10 calls"
    ran = machine.call("opstat", "run", "-o", "a.opstat", "scenarios", "allocating").stderr
    for text in (ran, machine.call("opstat", "report", "a.opstat").stdout):
        assert told in " ".join(text.split("\nFindings\n")[1].split())
    assert "Faults on" not in machine.call("opstat", "report", "a.opstat", "--op=other").stdout


@pytest.fixture
def limited():
    """Gives a command that runs another in a cgroup below one with so many CPUs."""
    needs_root()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    old = [each[1] for each in mounts if each[2] == "cgroup" and "cpu" in each[3].split(",")]
    top = Path(old[0] if old else next(each[1] for each in mounts if each[2] == "cgroup2"))
    outer = top / f"opstat-test-{os.getpid()}"
    inner = outer / "inner"
    inner.mkdir(parents=True)

    def with_quota(cpus):
        if old:
            (outer / "cpu.cfs_quota_us").write_text(str(int(cpus * 100_000)))
        else:
            (top / "cgroup.subtree_control").write_text("+cpu")
            (outer / "cpu.max").write_text(f"{int(cpus * 100_000)} 100000")
        return ("sh", "-c", f'echo $$ >{inner}/cgroup.procs && exec "$@"', "-")

    yield with_quota, outer / "cpu.stat"
    wait_until(lambda: not (inner / "cgroup.procs").read_text())
    inner.rmdir()
    outer.rmdir()


@pytest.mark.parametrize("options", [[], ["-o", "a.opstat"]])
def test_more_threads_than_the_quota(limited, machine, options):
    with_quota, stat = limited
    (process,) = machine.run_all(*with_quota(0.25), "scenarios", "hungry", 8, options=options)
    found = findings_of(process)["cpu-quota"]
    assert "8 busy threads and a quota of 0.25 CPUs" in found["text"]
    kernels = {key: int(value) for key, value in map(str.split, stat.read_text().splitlines())}
    assert 0 <= kernels["nr_throttled"] - found["figures"]["throttled_periods"] <= 2
    throttled_ns = kernels.get("throttled_time") or 1000 * kernels["throttled_usec"]
    assert 0.7 * throttled_ns < found["figures"]["throttled_ns"] <= throttled_ns


def test_a_quota_blames_nobody_without_cpu_time(limited, machine):
    with_quota, _ = limited
    options = ["-e", "page-faults"]
    (process,) = machine.run_all(*with_quota(0.25), "scenarios", "hungry", 8, options=options)
    found = findings_of(process)["cpu-quota"]
    assert "it has a quota of 0.25 CPUs" in found["text"]
    assert "threads" not in found["figures"]


def test_a_quota_with_room_is_no_finding(limited, machine):
    with_quota, _ = limited
    machine.start_daemon()
    machine.call(*with_quota(9), "scenarios", "hungry", 8)
    (process,) = processes_in(machine.call("opstat", "report", "--format=json").stdout)
    assert (process["cpu_quota"]["cpus"], process["cpu_quota"]["throttled_periods"]) == (9, 0)
    assert "cpu-quota" not in findings_of(process)
