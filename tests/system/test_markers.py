"""Markers that are misused, and programs that fork, exec, unload or die."""

import shutil
import signal

import pytest


def misuses(process):
    return {(each["kind"], each["name"]): each["count"] for each in process["misuses"]}


def with_good_calls(machine, scenario, **more):
    process = machine.run(scenario, **more)
    assert process.calls["good"] == 100
    assert process.count("good") == (100, 100, 0)
    return process


def test_stray_end(machine):
    process = with_good_calls(machine, "stray-end")
    assert process.mishaps == (0, 1, 0)
    assert misuses(process) == {("end-without-begin", "stray"): 1}


def test_nesting_past_the_limit(machine):
    process = with_good_calls(machine, "too-deep")
    assert process.calls["deep"] == 256
    assert process.mishaps == (744, 0, 0)
    assert misuses(process) == {("too-deep", "deep"): 744}


def test_begins_that_never_end(machine):
    assert with_good_calls(machine, "never-ended").mishaps == (0, 0, 1000)


def test_markers_that_do_not_nest(machine):
    process = with_good_calls(machine, "crossed")
    assert process.calls == {"a": 1, "good": 100}
    assert process.count("a") == (10, 30, 0)
    assert process["unattributed"]["page-faults"] == 20
    assert process.mishaps == (0, 1, 1)
    assert misuses(process) == {("not-nested", "b"): 1}


def test_markers_that_change_thread(machine):
    process = with_good_calls(machine, "other-thread")
    assert process.calls == {"good": 100}
    assert process.mishaps == (0, 300, 300)
    assert misuses(process) == {("other-thread", "moved"): 300}
    table = machine.call("opstat", "run", "scenarios", "other-thread").stderr
    assert "Ended on another thread than it began: moved (300)." in table


def test_killed_inside_an_op(machine):
    process = with_good_calls(machine, "killed", status=-signal.SIGKILL)
    assert process.calls == {"good": 100}
    assert process.mishaps == (0, 0, 1)


def test_null_strings_and_bad_handles(machine):
    process = with_good_calls(machine, "null-and-zero")
    assert process.calls == {"": 1, "(undefined handle)": 1, "good": 100}
    assert process.mishaps == (0, 0, 0)


@pytest.mark.parametrize("events", ["page-faults", "minor-faults"])
def test_fork_gives_the_child_its_own_report(machine, events):
    parent, child = machine.run_all("scenarios", "fork", options=["-e", events])
    assert (parent.calls, child.calls) == ({"shared-handle": 7}, {"shared-handle": 5})
    assert parent["id"] != child["id"]


def test_fork_under_the_service(machine):
    machine.start_daemon()
    machine.call("scenarios", "fork")
    assert sorted(process["calls"] for process in machine.listed().values()) == [5, 7]


@pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
def test_exec_keeps_the_process_and_ends_its_calls(machine, event):
    process = machine.run("exec", options=["-e", event])
    assert process.calls == {"before-exec": 2, "recursive": 3}
    assert process.count("recursive", event) == (30, 30, 0)
    assert process.mishaps == (0, 0, 1)


def test_libraries_share_one_view_and_may_be_unloaded(machine):
    first = machine.installed / "test-bin/libplugin.so"
    second = shutil.copy(first, machine.folder / "second.so")
    (process,) = machine.run_all("host", first, second, options=["--adapter", "none"])
    assert machine.output == "unloaded\n"
    assert process.calls == {"in-plugin": 50}
    assert process.mishaps == (0, 0, 0)


def test_program_that_closes_our_descriptors_is_unharmed(machine):
    process = machine.run("close-all", options=["-e", "minor-faults,page-faults"])
    assert machine.output == "intact\n"
    assert process.calls == {"op": 3}


@pytest.mark.parametrize("daemon", [False, True])
def test_markers_leave_errno_alone_and_start_no_thread(machine, daemon):
    if daemon:
        machine.start_daemon()
    done = machine.call("scenarios", "errno")
    assert (done.stdout, done.stderr) == ("kept\nthreads 1\n", "")


def test_threads_that_define_at_once_agree(machine):
    assert machine.run("racing-names").calls == {f"op{i}": 4 for i in range(500)}
