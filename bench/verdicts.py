"""How often `opstat compare` is wrong: `bench/run --verdicts [COMPARISONS]`.

As many run at once as there are CPUs, so the machine is busy.
"""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from bench import rig


def count(label: str, percent: int, comparisons: int) -> None:
    sides = [f"exec scenarios twenty {more} 10 0 200000" for more in (0, percent)]
    command = ["opstat", "compare", "--format=json", "--fail-if=task-clock>+5%", *sides]
    start = time.monotonic()
    with rig.machine() as machine, ThreadPoolExecutor(len(rig.CPUS)) as pool:

        def compare(_: int) -> tuple[set[str], int]:
            started = machine.start(*command, stderr=subprocess.DEVNULL)
            found = json.loads(started.communicate()[0])
            assert started.returncode == bool(found["failures"])
            return {failure["name"] for failure in found["failures"]}, found["old_runs"]

        machine.start_daemon(mode=None)
        named, rounds = zip(*pool.map(compare, range(comparisons)), strict=True)
    print(
        f"{label:20}{comparisons:12}{sum(map(bool, named)):8}"
        f"{sum('op7' in names for names in named):11}"
        f"{sum(bool(names - {'op7'}) for names in named):15}{statistics.median(rounds):15.0f}"
        f"{time.monotonic() - start:9.0f}",
        flush=True,
    )


if __name__ == "__main__":
    print(
        f"{'A 5% gate':20}{'comparisons':>12}{'failed':>8}{'named op7':>11}{'named another':>15}"
        f"{'median rounds':>15}{'seconds':>9}"
    )
    for label, percent in (("Unchanged", 0), ("10% more in op7", 10)):
        count(label, percent, int(sys.argv[1]) if sys.argv[1:] else 100)
