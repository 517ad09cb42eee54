"""The `opstat record-parent` that records this process. Its source has the protocol."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import tempfile

from ._programs import command

PATIENCE_SECONDS = 120


def _open_own_memory() -> int:
    try:
        return os.open("/proc/self/mem", os.O_RDONLY)
    except OSError:
        return os.open(os.devnull, os.O_RDONLY)


def _spawn(words: list[str], fds: list[int]) -> int:
    """Without a fork, after which each of the model's pages would fault again."""
    high = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(fds)) for fd in fds]
    try:
        return os.posix_spawn(
            words[0],
            words,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, fd, place) for place, fd in enumerate(high)],
            setpgroup=0,  # Ctrl-C and a notebook's interrupt are for the block
            setsigmask=(),
            setsigdef=(signal.SIGCHLD,),
        )
    finally:
        for fd in high:
            os.close(fd)


class Recorder:
    def __init__(self, options: list[str]) -> None:
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as its:
            self._capture = ours.enter_context(tempfile.TemporaryFile())
            self._errors = ours.enter_context(tempfile.TemporaryFile())
            pair = socket.socketpair(type=socket.SOCK_SEQPACKET)
            self._socket = ours.enter_context(pair[0])
            self._socket.settimeout(PATIENCE_SECONDS)
            its.enter_context(pair[1]).setblocking(True)
            its.callback(os.close, memory := _open_own_memory())
            fds = [pair[1].fileno(), self._capture.fileno(), self._errors.fileno(), memory]
            self._pid = _spawn([str(command()), "record-parent", *options], fds)
            self.close_files = ours.pop_all().close

    def wait_until_counting(self) -> tuple[bytes, bool] | None:
        """The daemon's folder and whether the daemon was there before, or None on a failure."""
        kind, _, folder = self._socket.recv(4096).partition(b" ")
        return (folder, kind == b"shared") if folder else None

    def finish(self) -> tuple[bytes, str]:
        """The capture, and what went wrong."""
        try:
            failure = self._end()
            self._capture.seek(0)
            self._errors.seek(0)
            said = self._errors.read().decode(errors="backslashreplace").strip()
            return self._capture.read(), failure and (said or failure)
        finally:
            self.close_files()

    def _end(self) -> str:
        has_ended, status = False, 0
        try:
            with contextlib.suppress(ConnectionError):
                self._socket.send(b".", socket.MSG_NOSIGNAL)
                while self._socket.recv(4096):
                    pass
            has_ended = True
        except socket.timeout:
            return f"opstat did not end its recording in {PATIENCE_SECONDS} s"
        finally:
            # The program may reap its children itself.
            with contextlib.suppress(ChildProcessError, ProcessLookupError):
                if not has_ended:
                    os.kill(self._pid, signal.SIGKILL)  # its daemon then ends too
                status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return f"opstat's recorder ended with the status {status}" if status else ""
