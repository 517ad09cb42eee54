"""`opstat record`, and the flight recorder behind its --last."""

import signal
import time

import pytest

from tests.system.harness import NOBODY, as_user, processes_in, wait_until


@pytest.fixture
def server(machine):
    machine.start_daemon()
    server = machine.start_server()
    server.serve(3)
    return server


def start_recording(machine, *options):
    recorder = machine.start("opstat", "record", "-o", "c", *options)
    wait_until(lambda: (machine.folder / "c").exists() and (machine.folder / "c").stat().st_size)
    return recorder


def recorded(machine):
    done = machine.call("opstat", "report", "c", "--format=json")
    assert done.stderr == ""
    (process,) = processes_in(done.stdout)
    return process


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGTERM, "the process"])
def test_a_recording_has_just_its_window(machine, server, end):
    recorder = start_recording(machine)
    server.serve(7)
    server.finish() if end == "the process" else recorder.send_signal(end)
    recorder.finish()
    process = recorded(machine)
    assert (process.calls["request"], process.count("request")[0]) == (7, 700)
    assert process.stage("steady")["iterations"] == 7


def test_inferences_end_a_recording_with_its_own_events(machine, server):
    recorder = start_recording(machine, "--warmup=2", "--iterations=4", "-e", "minor-faults")
    time.sleep(1.1)
    server.serve(10)
    recorder.finish()
    process = recorded(machine)
    assert [event["name"] for event in process["events"]] == ["minor-faults"]
    assert process.calls == {"request": 4}
    assert process.count("request", "minor-faults")[0] == 400


def test_a_duration_ends_a_recording_of_a_process_without_markers(machine):
    program = machine.start("sh", "-c", "while :; do :; done")
    done = machine.call("opstat", "record", "--pid", program.pid, "--duration=300ms", "-o", "c")
    process = recorded(machine)
    assert done.stderr.startswith("Wrote c: 0 calls in ")
    assert process["duration_ns"] >= 300e6 and process["total"]["task-clock"] > 0
    assert "SYMBOL" in machine.call("opstat", "report", "c", "--by=symbol").stdout


def test_the_flight_recorder_has_what_just_happened(machine, server):
    time.sleep(2.5)
    server.serve(5)
    server.finish()
    for last, calls in (("1s", 5), ("60s", 8)):
        machine.call("opstat", "record", "--pid", server.pid, "--last", last, "-o", "c")
        process = recorded(machine)
        assert (process.calls["request"], process.count("request")[0]) == (calls, 100 * calls)


def test_the_flight_recorder_is_bounded_and_says_so(machine):
    machine.start_daemon("--flight-recorder=1")
    program = machine.start("scenarios", "marking", 600_000, 10, 500)
    program.finish()
    machine.call("opstat", "record", "--pid", program.pid, "--last=60s", "-o", "c")
    process = recorded(machine)
    assert 20_000 < process["calls"] < 300_000
    assert "did not reach back" in process["notes"][-1]


def test_a_flood_is_counted_in_full_though_not_kept(machine):
    machine.start_daemon()
    program = machine.start("scenarios", "marking", 3_000_000, 10)
    program.finish()
    machine.call("opstat", "record", "--pid", program.pid, "--last=60s", "-o", "c")
    process = recorded(machine)
    assert process["calls"] + process["lost_calls"] == 3_000_000


def test_a_frozen_recorder_holds_nobody_up(machine):
    machine.start_daemon()
    run = machine.start("opstat", "run", "-o", "c", "scenarios", "marking", 3_000_000, 10)
    run.stdout.readline()
    with run.frozen():
        wait_until(lambda: not any(each["running"] for each in machine.listed().values()))
    run.finish()
    process = recorded(machine)
    assert process["calls"] + process["lost_calls"] == 3_000_000


def test_a_daemon_that_dies_leaves_a_cut_capture(machine, server):
    recorder = start_recording(machine)
    machine.daemons[0].kill()
    assert recorder.wait() == 1
    assert "cut off" in machine.call("opstat", "report", "c").stderr


def test_refusals_name_their_cause_and_leave_no_file(machine, server):
    for options, status, cause in (
        (["--last=2m"], 2, "from 10ms to 60s"),
        (["--last=1s", "-e", "cycles"], 2, "excludes"),
        (["--duration=soon"], 2, "not a duration"),
        (["--pid=4194303", "--last=1s"], 1, "no process 4194303"),
        (["--pid=4194303"], 1, "no process 4194303"),
    ):
        assert cause in machine.call("opstat", "record", "-o", "c", *options, status=status).stderr
    assert not (machine.folder / "c").exists()


@pytest.mark.parametrize("window", ["--last=5s", "--duration=10ms"])
def test_another_user_cannot_record(machine, server, window):
    record = ("opstat", "record", "--pid", server.pid, window, "-o", "c")
    assert "no process" in machine.call(*record, status=1, **as_user(NOBODY)).stderr
