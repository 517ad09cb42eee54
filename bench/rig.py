"""What the benchmarks of the daemon share."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.system.harness import BUILD, Machine

CPUS = sorted(os.sched_getaffinity(0))
# The daemon gets the first CPU, and the measured program the last.
ON_DAEMONS_CPU = ("taskset", "-c", CPUS[0])
ON_PROGRAMS_CPU = ("taskset", "-c", CPUS[-1])


@contextmanager
def machine() -> Iterator[Any]:
    with tempfile.TemporaryDirectory(prefix="opstat-bench-") as folder:
        made = Machine(BUILD, Path(folder))  # type: ignore[no-untyped-call]
        try:
            yield made
        finally:
            made.close()  # type: ignore[no-untyped-call]


def with_children(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def cpu_seconds(daemon: int) -> float:
    """With its broker's."""
    # The clock that clock_getcpuclockid(3) gives.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in with_children(daemon))


def megabytes(daemon: int) -> float:
    """Resident, with its broker, its libraries, and the rings that it shares with programs."""
    pages = (Path(f"/proc/{pid}/statm").read_text().split()[1] for pid in with_children(daemon))
    return sum(map(int, pages)) * os.sysconf("SC_PAGE_SIZE") / 1e6
