"""Clients of the tests' own making, written from <opstat/abi.h>.

`attacker.py WAY [ARGUMENT...]` attacks the daemon in $OPSTAT_DIR, prints a line and waits for one.
"""

import contextlib
import os
import resource
import socket
import struct
import sys
import time

MAGIC = 0x5453504F
PROCESS, THREAD = 1, 2
ACCEPTED, REFUSED = 1, 2


class Link:
    def __init__(self, folder):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.connect(f"{folder}/markers.sock")

    def send(self, kind, tid, version=1, extra=b""):
        self.socket.send(struct.pack("IHHIIII", MAGIC, version, kind, 0, tid, 0, 0) + extra)

    def hello(self, *message, **more):
        """The welcome's version and status, or None if the link is closed."""
        try:
            self.send(*message, **more)
            reply, fds, _, _ = socket.recv_fds(self.socket, 64, 20)
        except ConnectionError:
            reply, fds = b"", []
        self.files = [open(fd, "r+b", buffering=0) for fd in fds]  # noqa: SIM115
        return struct.unpack_from("HH", reply, 4) if reply else None


def connections(folder, name, count, says=""):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    kind = socket.SOCK_STREAM if name == "api.sock" else socket.SOCK_SEQPACKET
    kept = [socket.socket(socket.AF_UNIX, kind) for _ in range(int(count))]
    for each in kept:
        each.connect(f"{folder}/{name}")
        with contextlib.suppress(ConnectionError):
            if says:
                each.send(says.encode())
    return len(kept), kept


def unread_welcomes(folder):
    """How many descriptors it can leave on their way, of those that 1,000 hellos ask for."""
    link = Link(folder)
    link.hello(PROCESS, 0)
    with contextlib.suppress(ConnectionError):
        for _ in range(1000):
            link.send(THREAD, os.getpid())
    fds = 0
    for _ in range(1000):
        with contextlib.suppress(ConnectionError):
            fds += len(socket.recv_fds(link.socket, 64, 20)[1])
    return fds, link


def claim(folder, tid):
    tid = int(tid) or os.getpid()
    link = Link(folder)
    link.hello(PROCESS, tid)
    return (link.hello(THREAD, tid), len(link.files)), link


def keep_link(folder, *command):
    """Its child asks for its counters once it has become the command."""
    link, pid = Link(folder), os.getpid()
    link.hello(PROCESS, 0)
    if os.fork():
        os.execv(command[0], command)
    while os.stat(f"/proc/{pid}/maps").st_uid != 0:
        time.sleep(0.01)
    link.hello(THREAD, pid)
    return len(link.files[1:]), link


if __name__ == "__main__":
    outcome, held = globals()[sys.argv[1]](os.environ["OPSTAT_DIR"], *sys.argv[2:])
    print(outcome, flush=True)
    sys.stdin.readline()
