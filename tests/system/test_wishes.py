"""Viewers that change how a running process is counted."""

import subprocess
import time

import pytest

from tests.system.harness import NOBODY, PATIENCE, as_user, processes_in, wait_until


class Viewer:
    def __init__(self, machine, *options, **more):
        command = ("opstat", "watch", "--format=json", "--interval=20ms", *options)
        self.started = machine.start(*command, **more)
        self.first = self.next()

    def next(self):
        return next(iter(processes_in(self.started.stdout.readline())), None)

    def counts(self, calls, event):
        """Of so many requests: the counter in each interval that has some."""
        counters = []
        while calls > 0:
            if (process := self.next()) and "request" in process.ops:
                calls -= process.calls["request"]
                counters.append(process.ops["request"]["counters"][event])
        return counters

    def end(self):
        self.started.kill()
        self.started.wait(PATIENCE)


def let_threads_notice(server):
    time.sleep(1.1)  # a thread looks once a second
    server.serve(0)


def names(process):
    return [event["name"] for event in process["events"]]


def test_a_viewers_options_hold_while_it_runs_and_no_call_is_lost(machine):
    machine.start_daemon("-e", "task-clock,page-faults", mode="sampled")
    server = machine.start_server()
    server.serve(10)
    viewer = Viewer(machine, "--pid", server.pid, "--mode=exact", "-e", "page-faults,minor-faults")
    assert (viewer.first["mode"], names(viewer.first)) == ("exact", ["page-faults", "minor-faults"])
    let_threads_notice(server)
    for event in names(viewer.first):
        server.serve(20)
        counters = viewer.counts(20, event)
        assert sum(counter["self"] for counter in counters) == 2000
        assert {counter["method"] for counter in counters} == {"exact"}

    viewer.end()
    wait_until(lambda: machine.report(server)["mode"] == "sampled")
    let_threads_notice(server)
    server.serve(10)
    server.finish()
    process = machine.report(server)
    assert names(process) == ["task-clock", "page-faults"]
    assert (process.calls, process.mishaps) == ({"request": 60, "serving": 1}, (0, 0, 0))
    assert 6000 <= process["total"]["page-faults"] < 6400
    assert [thread.get("read_by") for thread in process["threads"]].count("read") == 0


def test_two_viewers_get_their_own_events_in_the_stronger_mode(machine):
    machine.start_daemon("-e", "task-clock", mode="sampled")
    server = machine.start_server()
    first = Viewer(machine, "--mode=sampled", "-e", "minor-faults", "--every=4")
    second = Viewer(machine, "--mode=exact", "-e", "major-faults,page-faults", "--every=2")
    wait_until(lambda: first.next()["mode"] == "exact")
    assert (names(first.next()), first.next()["every"]) == (["minor-faults"], 2)
    assert names(second.first) == ["major-faults", "page-faults"]

    # The first one's place among the events passes to a third, with nothing left in it.
    server.serve(20)
    first.end()
    second.end()
    wait_until(lambda: machine.report(server)["every"] == 1)
    third = Viewer(machine, "--mode=exact", "-e", "page-faults")
    server.serve(7)
    assert sum(counter["self"] for counter in third.counts(7, "page-faults")) == 700
    assert "only some inferences" in machine.report(server)["notes"][0]


def test_changes_under_load_lose_no_call_and_no_fault(machine):
    machine.start_daemon("-e", "page-faults,minor-faults")
    server = machine.start_server()
    server.stdin.write("6000\n")
    server.stdin.flush()
    for turn in range(12):
        Viewer(
            machine,
            "--pid",
            server.pid,
            "--mode",
            ("sampled", "exact")[turn % 2],
            "-e",
            "task-clock",
        ).end()
    server.expect("served")
    server.finish()
    process = machine.report(server)
    assert (process.calls, process.mishaps) == ({"request": 6000, "serving": 1}, (0, 0, 0))
    assert 600_000 <= process["total"]["page-faults"] < 600_500


def test_options_apply_to_processes_that_come_later(machine):
    machine.start_daemon(mode="sampled")
    viewer = Viewer(machine, "--mode=exact", "-e", "minor-faults")
    machine.start_server().serve(5)
    assert sum(counter["self"] for counter in viewer.counts(5, "minor-faults")) == 500


def test_a_service_that_is_off_counts_while_it_is_watched(machine):
    machine.start_daemon(mode="off")
    server = machine.start_server()
    viewer = Viewer(machine, "--pid", server.pid, "--mode=exact")
    let_threads_notice(server)
    server.serve(5)
    assert sum(counter["self"] for counter in viewer.counts(5, "page-faults")) == 500
    viewer.end()
    wait_until(lambda: all(each["mode"] == "off" for each in machine.listed().values()))


def test_a_run_keeps_its_options(machine):
    machine.start_daemon()
    run = machine.start("opstat", "run", "--", "scenarios", "server", stderr=subprocess.DEVNULL)
    run.expect("ready")
    process = Viewer(machine, "--mode=sampled", "-e", "minor-faults").first
    assert process["mode"] == "exact" and "minor-faults" not in names(process)
    assert "`opstat run` hold" in process["notes"][-1]


def test_another_user_changes_nothing(machine):
    machine.start_daemon(mode="sampled")
    server = machine.start_server()
    assert Viewer(machine, "--mode=exact", **as_user(NOBODY)).first is None
    assert machine.report(server)["mode"] == "sampled"


def test_events_past_the_limit_are_named(machine):
    machine.start_daemon("-e", ",".join(f"r{i + 1:x}" for i in range(15)))
    process = Viewer(
        machine, "--pid", machine.start_server().pid, "-e", "page-faults,task-clock"
    ).first
    assert names(process) == ["page-faults"]
    assert "no room for task-clock" in process["notes"][-1]


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--mode=off", "not one of exact, sampled"), ("--every=0", "from 1"), ("-ecycels", "cycles")],
)
def test_bad_wishes_are_refused(machine, option, cause):
    machine.start_daemon()
    assert cause in machine.call("opstat", "watch", option, status=2).stderr
