"""What other users and hostile programs can and cannot do to the daemon."""

import socket
import struct
import sys
from pathlib import Path

import pytest

from tests.system.harness import NOBODY, as_user, needs_root, processes_in

MAGIC = 0x5453504F
PROCESS, THREAD = 1, 2
ACCEPTED, REFUSED = 1, 2


def test_users_see_only_their_own_processes(machine):
    alice, bob = as_user(NOBODY), as_user(NOBODY - 1)
    machine.start_daemon()
    program = machine.start("scenarios", "vandal", **alice)
    program.expect("attached")
    assert machine.report(program, **alice).calls == machine.report(program).calls == {"honest": 10}
    assert machine.listed(**bob) == {}
    for command in ("report", "watch"):
        refused = machine.call("opstat", command, "--pid", program.pid, status=1, **bob)
        assert "no process" in refused.stderr
    watched = machine.call("opstat", "watch", "--count=1", "--interval=10ms", **bob)
    assert "scenarios" not in watched.stdout


def test_service_counts_an_ordinary_users_run(machine):
    machine.start_daemon()
    process = machine.run("pool", **as_user(NOBODY))
    assert process.count("parallel") == (4000, 4000, 4000)
    assert machine.listed()[process["pid"]]["uid"] == NOBODY


def test_only_the_broker_can_open_events(machine):
    needs_root()
    daemon = machine.start_daemon()
    machine.listed()
    for thread in Path(f"/proc/{daemon.pid}/task").iterdir():
        held = int((thread / "status").read_text().split("CapPrm:")[1].split()[0], 16)
        assert held & ~(1 << 14) == 0  # CAP_IPC_LOCK


def test_program_in_its_own_pid_namespace(machine):
    needs_root()
    machine.start_daemon("-e", "minor-faults")
    machine.call("unshare", "--pid", "--fork", "scenarios", "concurrent")
    (process,) = processes_in(machine.call("opstat", "report", "--format=json").stdout)
    assert process.count("right", "minor-faults") == (3000, 3000, 0)


@pytest.mark.parametrize("way", [0, 1, 2, 3])
def test_vandal_is_dropped_and_its_neighbour_is_exact(machine, way):
    machine.start_daemon()
    vandal = machine.start("scenarios", "vandal", way)
    vandal.expect("attached")
    assert machine.report(vandal).calls == {"honest": 10}
    vandal.go_on()
    vandal.expect("done")
    assert any("ignored" in note for note in machine.report(vandal)["notes"]) == (way != 3)
    assert machine.run("nested").count("inner") == (2500, 2500, 0)


class Link:
    """This test's own end of the handshake, written from <opstat/abi.h>."""

    def __init__(self, machine):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.connect(str(machine.sockets / "markers.sock"))

    def hello(self, kind, tid, version=1, extra=b""):
        self.socket.send(struct.pack("IHHIIII", MAGIC, version, kind, 0, tid, 0, 0) + extra)
        reply, fds, _, _ = socket.recv_fds(self.socket, 64, 20)
        self.files = [open(fd, "r+b") for fd in fds]  # noqa: SIM115
        return struct.unpack_from("HH", reply, 4) if reply else None


def test_newer_program_is_answered_in_the_daemons_version(machine):
    machine.start_daemon()
    assert Link(machine).hello(PROCESS, 0, version=7, extra=b"new fields") == (1, ACCEPTED)


def test_anothers_thread_cannot_be_claimed(machine):
    machine.start_daemon("-e", "minor-faults")
    victim = machine.start(sys.executable, "-c", "input()")
    link = Link(machine)
    assert link.hello(PROCESS, victim.pid) == (1, ACCEPTED)
    assert link.hello(THREAD, victim.pid) == (1, REFUSED)
    assert link.files == []
    assert victim.pid not in machine.listed()


def test_shared_memory_cannot_be_shrunk(machine):
    machine.start_daemon()
    link = Link(machine)
    link.hello(PROCESS, 0)
    with pytest.raises(PermissionError):
        link.files[0].truncate(0)


def test_bad_and_silent_handshakes_hold_nobody_up(machine):
    machine.start_daemon()
    silent = Link(machine)
    assert Link(machine).hello(THREAD, 1) is None
    noisy = Link(machine)
    noisy.socket.send(b"GET / HTTP/1.1\r\n\r\n")
    assert noisy.socket.recv(64) == b""
    assert machine.run("recursion").calls == {"recursive": 3}
    silent.socket.close()
