"""`opstat watch`, `ps` and `report` against the service."""

import csv
import signal
import subprocess

import pytest

from tests.system.harness import PATIENCE, processes_in, wait_until


def start_watch(machine, *options):
    watch = machine.start("opstat", "watch", "--format=json", "--interval=10ms", *options)
    return watch, processes_in(watch.stdout.readline())


def test_intervals_add_up_to_the_totals(machine):
    machine.start_daemon()
    watch, before = start_watch(machine)
    assert before == []
    program = machine.start("scenarios", "iterations", 100)
    intervals = []
    while not intervals or intervals[-1]["running"]:
        intervals += processes_in(watch.stdout.readline())
    assert sum(each.calls.get("softmax", 0) for each in intervals) == 300
    whole = machine.report(program)["total"]["page-faults"]
    assert sum(each["total"]["page-faults"] for each in intervals) == whole
    steady = [stage for each in intervals for stage in each["stages"] if stage["name"] == "steady"]
    assert sum(stage["iterations"] for stage in steady) == 99
    for stage in steady:
        assert sum(op["calls"] for op in stage["ops"]) == 7 * stage["iterations"]


def test_watch_of_one_process_ends_with_it(machine):
    machine.start_daemon()
    program = machine.start("scenarios", "vandal")
    program.expect("attached")
    watch, _ = start_watch(machine, "--pid", program.pid)
    program.kill()
    assert not processes_in(watch.stdout.readlines()[-1])[0]["running"]
    assert watch.wait(PATIENCE) == 0
    assert "has ended" in machine.call("opstat", "watch", "--pid", program.pid, status=1).stderr
    assert "ended" in machine.call("opstat", "ps").stdout


@pytest.mark.bulk
def test_slow_and_vanished_readers_hold_nobody_up(machine):
    machine.start_daemon()
    unread, _ = start_watch(machine)
    stopped, _ = start_watch(machine)
    stopped.send_signal(signal.SIGSTOP)
    # Its reports are far larger than any buffer between the daemon and a reader.
    machine.call("scenarios", "many-ops", 20_000)
    for _ in range(40):  # more than a user may have at once
        vanishing, _ = start_watch(machine, "--limit=1")
        vanishing.kill()

    program = machine.start("scenarios", "iterations", 200)
    program.finish()
    assert machine.report(program).calls["softmax"] == 600
    assert machine.run("nested").mishaps == (0, 0, 0)

    # The slow reader has missed nothing.
    calls = 0
    while calls < 600:
        calls += sum(
            each.calls.get("softmax", 0) for each in processes_in(unread.stdout.readline())
        )
    assert calls == 600


def test_csv_stream_has_one_header(machine):
    machine.start_daemon()
    machine.start("scenarios", "iterations", -1)
    wait_until(machine.listed)
    text = machine.call("opstat", "watch", "--format=csv", "--count=3", "--interval=0.05 S").stdout
    rows = list(csv.DictReader(text.splitlines()))
    assert len({row["start"] for row in rows}) == 3
    assert all(row["pid"].isdigit() for row in rows)


def test_watch_says_when_the_service_goes(machine):
    daemon = machine.start_daemon()
    watch = machine.start("opstat", "watch", "--interval=10ms", stderr=subprocess.PIPE)
    watch.expect("---")
    daemon.terminate()
    watch.stdout.read()
    assert "has gone" in watch.stderr.read()
    assert (watch.wait(PATIENCE), daemon.wait(PATIENCE)) == (1, 0)
    assert list(machine.sockets.iterdir()) == []


def test_errors_name_their_cause(machine):
    assert "systemctl start opstatd" in machine.call("opstat", "ps", status=1).stderr
    assert "at most 107 bytes" in machine.call("opstatd", "--dir", "d" * 120, status=1).stderr
    machine.start_daemon()
    assert "another opstatd" in machine.call("opstatd", status=1).stderr
    assert "not a duration" in machine.call("opstat", "watch", "--interval=soon", status=2).stderr
    assert "from 10ms" in machine.call("opstat", "watch", "--interval=1ms", status=2).stderr
    assert "No process" in machine.call("opstat", "report").stdout
