"""`python -m opstat` undoes what Python did to the process, and becomes the opstat command."""

import os
import signal
import sys
from pathlib import Path

from ._programs import command


def _first_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE in the C locale, and a .pth file may set anything."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return dict(os.environb)
    environment: dict[bytes, bytes] = {}
    for name, equals, value in (entry.partition(b"=") for entry in entries):
        if name and equals:
            environment.setdefault(name, value)
    return environment


def _main() -> None:
    # Python ignores these from its start, and the measured command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        program = str(command())
        os.execve(program, [program, *sys.argv[1:]], _first_environment())
    except OSError as error:
        print(f"opstat: {error}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    _main()
