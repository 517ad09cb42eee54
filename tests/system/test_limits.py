"""Scarce resources, and a daemon that is frozen, restarted or refused."""

import csv
import errno
import os
import time
from pathlib import Path

import pytest

from tests.system.harness import FAVOURED, ordinary_user, processes_in, wait_until


def descriptors_and_mappings(pid, only=""):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if only in line and "[heap]" not in line]
    return len(os.listdir(f"/proc/{pid}/fd")), sum(int(b, 16) - int(a, 16) for a, b in spans)


@pytest.mark.bulk
def test_ten_thousand_threads_in_turn_leave_nothing_behind(machine):
    daemon = machine.start_daemon("-e", "minor-faults,page-faults", before=FAVOURED)
    program = machine.start("scenarios", "threads-in-turn")

    def held():
        return descriptors_and_mappings(program.pid), descriptors_and_mappings(
            daemon.pid, "opstat-"
        )

    program.expect("before")
    time.sleep(0.1)  # the daemon closes its copy of a ring's descriptor after it has sent it
    before = held()
    program.go_on()
    program.expect("after")
    assert held() == before
    program.finish()
    process = machine.report(program)
    assert (process.calls["once"], process.mishaps) == (10_000, (0, 0, 0))


@pytest.mark.parametrize("events", ["minor-faults", "minor-faults,major-faults,cpu-clock"])
def test_many_threads_under_a_descriptor_limit(machine, events):
    limit = ["prlimit", "--nofile=1024:1024"]
    process = machine.run("many-threads", options=["-e", events + ",page-faults"], before=limit)
    opened, more_faults = (int(line.split()[-1]) for line in machine.output.splitlines())
    assert opened == 500
    assert process.calls["crowd"] + process["lost_calls"] == 400
    left_out = [thread for thread in process["threads"] if "left_out" in thread]
    assert 400 - 256 <= len(left_out) < 400
    assert any("ulimit -n" in note for note in process["notes"])
    counted = process.ops["crowd"]["counters"]["minor-faults"]
    # The main thread works for the first call, while that is the only one.
    own = counted["self"] - counted["workers"]
    assert 0 <= own - 2 * (process.calls["crowd"] - counted["partial_calls"]) <= more_faults


def test_little_locked_memory_means_smaller_rings(machine):
    process = machine.run("pool", before=["prlimit", "--memlock=65536:65536"], **ordinary_user())
    assert process.count("parallel") == (4000, 4000, 4000)


def test_no_locked_memory_means_the_slower_way(machine):
    user = ordinary_user()
    machine.start_daemon(
        "-e", "task-clock,page-faults", before=["prlimit", "--memlock=65536:65536"], **user
    )
    # Each holds some of what the user may lock, until there is none.
    for _ in range(200):
        holder = machine.start("scenarios", "vandal", **user)
        holder.expect("attached")
        if machine.report(holder, **user)["notes"]:
            break
    program = machine.start("scenarios", "nested", **user)
    program.finish()
    process = machine.report(program, **user)
    assert process.count("inner") == (2500, 2500, 0)
    assert "slower" in process["notes"][0] and "ulimit -l" in process["notes"][0]


@pytest.mark.parametrize("thaw", ["before the end", "after the end"])
def test_frozen_daemon_holds_nobody_up_and_losses_add_up(machine, thaw):
    daemon = machine.start_daemon()
    program = machine.start("scenarios", "flood")
    program.expect("attached")
    with daemon.frozen():
        program.go_on()
        program.expect("done")
        if thaw == "after the end":
            program.finish()
    process = machine.report(program)
    assert sum(process.calls.values()) + process["lost_calls"] == 10_000_000
    assert process["lost_calls"] > 0
    assert process.count("heavy")[0] == 10 * process.calls["heavy"]
    assert process.count("empty")[0] == 0


def test_a_commands_ring_grows_while_the_daemon_is_held_up(machine):
    daemon = machine.start_daemon()
    run = machine.start("opstat", "run", "--format=json", "--report=out", "scenarios", "flood")
    run.expect("attached")
    with daemon.frozen():
        run.go_on()
        run.expect("done")
    run.finish()
    (process,) = processes_in((machine.folder / "out").read_text())
    assert sum(process.calls.values()) + process["lost_calls"] == 10_000_000
    assert process.calls["empty"] > 0.85 * (16 << 20) / 32


@pytest.mark.bulk
def test_losses_add_up_while_the_daemon_runs(machine):
    process = machine.run("flood", input="")
    assert sum(process.calls.values()) + process["lost_calls"] == 10_000_000
    assert process.count("heavy")[0] == 10 * process.calls.get("heavy", 0)
    assert process.count("empty")[0] == 0


def test_lost_kernel_records_are_unattributed(machine):
    daemon = machine.start_daemon()
    program = machine.start("scenarios", "storm")
    program.expect("attached")
    with daemon.frozen():
        program.go_on()
        program.expect("done")
    wait_until(lambda: machine.report(program)["notes"])
    program.finish()
    process = machine.report(program)
    storm = process.ops["storm"]["counters"]["page-faults"]
    assert process.calls["storm"] == 40
    assert storm["partial_calls"] > 0 and "error" not in storm
    assert storm["self"] + process["unattributed"]["page-faults"] == pytest.approx(200_000, abs=20)
    assert process.count("after") == (100, 100, 0)


def test_daemon_frozen_from_the_start_costs_one_wait(machine):
    daemon = machine.start_daemon()
    with daemon.frozen():
        assert machine.call("scenarios", "errno").stdout.startswith("kept")


@pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
def test_restart_inside_an_op(machine, event):
    first = machine.start_daemon("-e", f"{event},major-faults")
    program = machine.start("scenarios", "restart")
    program.expect("inside")
    first.kill()
    first.wait()
    machine.start_daemon("-e", event)
    program.finish()
    process = machine.report(program)
    assert process.calls == {"inner": 1, "after": 1}
    assert (process.count("inner", event)[0], process.count("after", event)[0]) == (7, 11)
    assert process.mishaps == (0, 0, 1)


def test_killed_daemon_harms_nobody_and_the_next_one_counts(machine):
    daemon = machine.start_daemon("-e", "page-faults,minor-faults")
    program = machine.start("scenarios", "relentless")
    program.expect("working")
    for _ in range(3):
        daemon.kill()
        daemon.wait()
        daemon = machine.start_daemon("-e", "page-faults,minor-faults")
        wait_until(lambda: machine.listed().get(program.pid, {}).get("calls"))
    program.finish()
    process = machine.report(program)
    for event in ("page-faults", "minor-faults"):
        counter = process.ops["faulting"]["counters"][event]
        assert counter["self"] - counter["workers"] == 3 * process.calls["faulting"]


@pytest.mark.bulk
def test_ops_past_the_limit_share_a_row_and_the_report_comes_in_parts(machine):
    machine.start_daemon("-e", "page-faults")
    program = machine.start("scenarios", "many-ops", 66_000, 1)
    program.expect("all but one")
    machine.listed()  # which empties the ring, so that the last call is not lost
    program.finish()
    rows = csv.DictReader(machine.call("opstat", "report", "--format=csv").stdout.splitlines())
    calls = {row["name"]: int(row["calls"] or 0) for row in rows}
    (process,) = machine.listed().values()
    assert sum(calls.values()) + process["lost_calls"] == 66_000
    assert len([name for name in calls if name.startswith("n")]) <= 65_536
    assert "(other)" in calls
    assert any("limits on names" in note for note in process["notes"])


def test_each_refusal_has_its_own_cause_and_remedy(machine):
    expected = {
        errno.ENOENT: (" has no ", "`opstat "),
        errno.EMFILE: ("file descriptors", "ulimit -n"),
    }
    for code, words in expected.items():
        process = machine.run("nested", before=["refusing", code])
        assert process.calls == {"outer": 10, "inner": 10}
        assert process["total"] == process.ops["inner"]["counters"] == {}
        assert process.ops["inner"]["time_ns"]["min"] > 0
        for event in process["events"]:
            assert all(word in event["reason"] for word in words)
    # With these, the markers count faults and CPU time themselves.
    expected = {
        errno.EACCES: ("perf_event_paranoid", "--sudo"),
        errno.EPERM: ("seccomp", "--cap-add PERFMON"),
    }
    for code, words in expected.items():
        process = machine.run("nested", before=["refusing", code])
        assert set(process["total"]) == {"task-clock", "page-faults"}
        (note,) = process["notes"]
        assert all(word in note for word in words)


def test_children_are_found_without_the_kernels_records(machine):
    refused = ["refusing", errno.EACCES]
    processes = machine.run_all("sh", "-c", "scenarios recursion; true", before=refused)
    assert [process.calls for process in processes] == [{}, {"recursive": 3}]


def test_default_events_are_counted_or_say_why_not(machine):
    process = machine.run("nested")
    perf = machine.call("perf", "stat", "-x,", "-e", "instructions:u", "true").stderr
    assert process.event("instructions")["available"] == ("not supported" not in perf)
    assert [event["source"] for event in process["events"]] == ["hardware"] * 4 + ["software"] * 2
    for event in process["events"]:
        assert event["available"] == (event["name"] in process.ops["inner"]["counters"])
        assert event["available"] or " has no " in event["reason"]


def test_many_processes_at_once(machine):
    machine.start_daemon()
    programs = []
    for _ in range(20):
        programs.append(machine.start("scenarios", "restart"))
        programs[-1].expect("inside")
    assert [each["running"] for each in machine.listed().values()] == [True] * 20
    for program in programs:
        program.go_on()
    for program in programs:
        program.finish()
        assert machine.report(program).count("across") == (500, 507, 0)
