"""A capture's size, and what its report takes: `bench/run --captures [PERCENT of the calls]`."""

import json
import os
import subprocess
import sys
import time
from typing import Any

from bench import rig


def usage_of(machine: Any, *command: object) -> tuple[float, float]:
    """Its seconds and its peak megabytes, in the best of three runs."""
    runs = []
    for _ in range(3):
        start = time.monotonic()
        _, status, usage = os.wait4(machine.start(*command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        runs.append((time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6))
    return min(runs)


def measure(label: str, calls: int, *options: str) -> None:
    with rig.machine() as machine:
        machine.call("opstat", "run", "-o", "c", *options, "scenarios", "model", calls)
        report = json.loads(machine.call("opstat", "report", "c", "--format=json").stdout)
        (process,) = report["processes"]
        each = (machine.folder / "c").stat().st_size / process["calls"]
        seconds, megabytes = usage_of(machine, "opstat", "report", "c")
        floor, _ = usage_of(machine, "sha256sum", "c")
    print(
        f"{label:28}{process['calls']:12,}{process['lost_calls']:6,}{each:12.1f}"
        f"{process['calls'] / seconds / 1e6:12.1f}{megabytes:6.0f}{seconds / floor:14.1f}",
        flush=True,
    )


if __name__ == "__main__":
    size = 100_000 * (int(sys.argv[1]) if sys.argv[1:] else 100)
    print(
        f"{'':28}{'calls':>12}{'lost':>6}{'bytes each':>12}{'M calls/s':>12}{'MB':>6}"
        f"{'x sha256sum':>14}"
    )
    measure("The default events", size)
    # Like a hardware counter, it is read at each marker and differs in each call.
    measure("With cpu-clock", size, "-e", "task-clock,page-faults,cpu-clock")
