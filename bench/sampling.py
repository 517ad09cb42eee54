"""Sampled cache misses against the truth, on the emulated x86 machine: `bench/run --sampling`.

It takes the number of runs of each case, and a kernel if not both. After a lull and a burst, two
ops of the same length take turns for 6 s, and "heavy" misses 50 times as often as "quiet".
"""

import itertools
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench import rig
from tests.guest.x86 import KERNELS, Guest
from tests.system.harness import processes_in

SLOWNESS = 3
INSTRUCTIONS_A_SECOND = 10**9 >> SLOWNESS


class Case(NamedTuple):
    call_us: int
    on_a_pool: bool
    intel: bool

    def __str__(self) -> str:
        threads = "a pool" if self.on_a_pool else "marking"
        return f"{self.call_us:6} us  {threads:7}  {'Intel' if self.intel else 'AMD':5}"


class Estimate(NamedTuple):
    """As shares of the truth."""

    off: float
    interval: float


BOTH = (False, True)
CASES = [Case(*each) for each in itertools.product((50, 2000, 100_000), BOTH, BOTH)]


def measure(kernel: str, case: Case, runs: int) -> dict[str, list[Estimate]]:
    seeds = range(1000 * CASES.index(case), 1000 * CASES.index(case) + runs)
    call = case.call_us * INSTRUCTIONS_A_SECOND // 10**6
    script = "".join(
        f"as_user 'opstat run --mode sampled --format json --report {seed}.json -- scenarios"
        f" neighbours {seed} {call} {6 * INSTRUCTIONS_A_SECOND} {case.on_a_pool:d}' >{seed}.txt\n"
        for seed in seeds
    )
    guest = Guest(kernel, switches=(f"intel={case.intel:d}",), slowness=SLOWNESS)
    files = guest.run(script, timeout=600 * runs)
    estimates: dict[str, list[Estimate]] = {"heavy": [], "quiet": []}
    for seed in seeds:
        (process,) = processes_in(files[f"{seed}.json"])  # type: ignore[no-untyped-call]
        for op, truth in zip(estimates, map(int, files[f"{seed}.txt"].split()), strict=True):
            misses = process.ops[op]["counters"]["cache-misses"]
            estimates[op].append(Estimate(misses["self"] / truth - 1, misses["error"] / truth))
    return estimates


def summary(estimates: list[Estimate]) -> str:
    offs = [each.off for each in estimates]
    chance = 2 * statistics.stdev(offs) / len(offs) ** 0.5
    interval = statistics.median(each.interval for each in estimates)
    held = sum(abs(each.off) <= each.interval for each in estimates)
    return (
        f"{statistics.mean(offs):+6.1%} ±{chance:4.1%}  ±{interval:5.1%}  {held:3} of {len(offs):3}"
    )


def main(runs: int, kernel: str) -> None:
    columns = "mean error    interval  it held   "
    print(f"Linux {kernel:20}quiet: {columns} heavy: {columns}")
    with ThreadPoolExecutor(len(rig.CPUS)) as pool:
        everything: dict[str, list[Estimate]] = {"heavy": [], "quiet": []}
        results = pool.map(measure, [kernel] * len(CASES), CASES, [runs] * len(CASES))
        for case, found in zip(CASES, results, strict=True):
            print(f"{case!s:32}{summary(found['quiet']):42}{summary(found['heavy'])}", flush=True)
            for op, estimates in found.items():
                everything[op] += estimates
    print(f"{'All':32}{summary(everything['quiet']):42}{summary(everything['heavy'])}\n")


if __name__ == "__main__":
    for each in sys.argv[2:] or KERNELS:
        main(max(2, int(sys.argv[1])) if sys.argv[1:] else 9, each)
