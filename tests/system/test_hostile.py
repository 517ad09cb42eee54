"""Hostile and greedy clients leave the daemon up, and a neighbour's counts exact."""

import os

import pytest

from tests.system.attacker import ACCEPTED, PROCESS, THREAD, Link
from tests.system.harness import NOBODY, as_user, processes_in, wait_until

HTTP2 = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def check_neighbour(machine, **user):
    """One that connects by itself, and one under `opstat run`."""
    program = machine.start("scenarios", "nested", **user)
    program.finish()
    for process in (machine.report(program, **user), machine.run("nested", **user)):
        assert (process.count("inner"), process.mishaps) == ((2500, 2500, 0), (0, 0, 0))


@pytest.mark.parametrize("way", [0, 1, 2, 3])
def test_vandal_is_dropped(machine, way):
    machine.start_daemon()
    vandal = machine.start("scenarios", "vandal", way)
    vandal.expect("attached")
    assert machine.report(vandal).calls == {"honest": 10}
    vandal.go_on()
    vandal.expect("done")
    assert any("ignored" in note for note in machine.report(vandal)["notes"]) == (way != 3)
    check_neighbour(machine)


def test_newer_program_is_answered_in_the_daemons_version(machine):
    machine.start_daemon()
    assert Link(machine.sockets).hello(PROCESS, 0, version=7, extra=b"new fields") == (1, ACCEPTED)


def test_shared_memory_cannot_be_shrunk(machine):
    machine.start_daemon()
    link = Link(machine.sockets)
    link.hello(PROCESS, 0)
    with pytest.raises(PermissionError):
        link.files[0].truncate(0)


def test_bad_and_unfinished_handshakes(machine):
    machine.start_daemon()
    silent, half, noisy = (Link(machine.sockets) for _ in range(3))
    half.send(PROCESS, 0)
    assert Link(machine.sockets).hello(THREAD, 1) is None
    noisy.socket.send(b"GET / HTTP/1.1\r\n\r\n")
    assert noisy.socket.recv(64) == b""
    assert int(machine.attack("unread_welcomes")) <= 2
    check_neighbour(machine)
    silent.socket.close()


@pytest.mark.parametrize(
    "way", [("markers.sock", ""), ("markers.sock", "\1"), ("api.sock", ""), ("api.sock", HTTP2)]
)
def test_ten_thousand_connections(machine, way):
    daemon = machine.start_daemon()
    before = len(os.listdir(f"/proc/{daemon.pid}/fd"))
    assert machine.attack("connections", way[0], 10_000, way[1]) == "10000"
    check_neighbour(machine)  # even of the same user
    assert len(os.listdir(f"/proc/{daemon.pid}/fd")) < before + 200


def test_connections_of_many_processes_use_up_only_their_users_limit(machine):
    mallory = as_user(NOBODY)
    daemon = machine.start_daemon(config="limits.connections = 40")
    for _ in range(3):
        machine.attack("connections", "markers.sock", 100, **mallory)
    check_neighbour(machine, **mallory)  # the silent have only a part of it
    for _ in range(8):
        machine.attack("connections", "api.sock", 5, HTTP2, **mallory)
    assert "too many of your" in machine.call("opstat", "ps", status=1, **mallory).stderr
    assert "limit of connections = 40" in daemon.log.read_text()
    check_neighbour(machine, **as_user(NOBODY - 1))
    for attacker in machine.started[1:]:
        attacker.kill()
    wait_until(lambda: machine.start("opstat", "ps", **mallory).wait() == 0)


def test_hog_does_not_keep_the_daemon_from_a_neighbour(machine):
    machine.start_daemon()
    hog = machine.start("scenarios", "hog", **as_user(NOBODY))
    hog.expect("hogging")
    wait_until(lambda: machine.listed().get(hog.pid, {"calls": 0})["calls"] > 500_000)
    programs = []
    for _ in range(5):
        programs.append(machine.start("scenarios", "nested", **as_user(NOBODY - 1)))
        programs[-1].finish()
    hog.kill()
    for program in programs:
        process = machine.report(program)
        assert (process.count("inner"), process.mishaps) == ((2500, 2500, 0), (0, 0, 0))


@pytest.mark.parametrize(
    "limit, scenario",
    [
        ("threads = 20", ("many-threads", 40)),
        ("descriptors = 100", ("many-threads", 100)),
        ("ring_memory_mb = 1", ("many-threads", 40)),
        ("op_names = 200", ("many-ops", 1000, 1)),
    ],
)
def test_past_a_limit_calls_still_add_up_and_the_report_says_why(machine, limit, scenario):
    mallory = as_user(NOBODY)
    machine.start_daemon(config=f"[limits]\n{limit}")
    process = machine.run(
        *scenario, options=["-e", "page-faults,minor-faults"], input="", **mallory
    )
    assert sum(process.calls.values()) + process["lost_calls"] == scenario[1]
    assert any(f"limit of {limit.split()[0]}" in note for note in process["notes"])
    if scenario[0] == "many-threads":  # each makes one call
        assert sum("left_out" in thread for thread in process["threads"]) >= process["lost_calls"]
    check_neighbour(machine, **mallory)  # all has been given back


def test_limit_of_locked_memory(machine):
    machine.start_daemon("-e", "minor-faults", mode="sampled", config="limits.locked_memory_mb = 1")
    greedy = machine.start("scenarios", "crowd", 8, **as_user(NOBODY))
    greedy.expect("started")
    wait_until(lambda: "limit of locked_memory_mb" in machine.daemons[0].log.read_text())
    neighbour = machine.start("scenarios", "nested", **as_user(NOBODY - 1))
    neighbour.finish()
    assert machine.report(neighbour).count("inner", "minor-faults")[0] == 2500


def test_limits_of_processes_and_streams(machine):
    mallory = as_user(NOBODY)
    machine.start_daemon(config="limits = {processes = 3, streams = 2}")
    (shell, *children) = machine.run_all(
        "sh", "-c", "for i in 1 2 3 4; do sleep 1 & done; wait", **mallory
    )
    assert len(children) == 2 and "limit of processes = 3" in shell["notes"][-1]
    servers = [machine.start_server(**mallory) for _ in range(4)]
    running = {pid for pid, each in machine.listed().items() if each["running"]}
    assert running == {server.pid for server in servers[:3]}
    assert "processes = 3" in machine.call("opstat", "run", "true", status=125, **mallory).stderr
    for _ in range(2):
        watch = machine.start("opstat", "watch", "--format=json", "--interval=100ms", **mallory)
        assert len(processes_in(watch.stdout.readline())) == 3
    assert "streams = 2" in machine.call("opstat", "ps", status=1, **mallory).stderr
    check_neighbour(machine, **as_user(NOBODY - 1))


def test_limit_of_time(machine):
    machine.start_daemon(config="limits.time_percent = 5")
    greedy = machine.start("scenarios", "marking", 10**12, **as_user(NOBODY))
    wait_until(lambda: machine.listed().get(greedy.pid, {}).get("lost_calls"))
    wait_until(lambda: any("time_percent" in note for note in machine.report(greedy)["notes"]))
    check_neighbour(machine, **as_user(NOBODY - 1))
