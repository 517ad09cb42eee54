"""How good sampled counts are, against the truth: `bench/run --estimates [RUNS [--guest]]`.

Two ops of about 50 us take turns on two threads without markers, with lengths from a seed.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench import rig
from tests.guest.arm64 import run_in_guest
from tests.system.harness import processes_in

Run = tuple[Any, list[int]]  # a process's report, and the truth for each op


def summarise(label: str, event: str, runs: list[Run]) -> None:
    print(label)
    for index, op in enumerate(("first", "second")):
        offs, widths, covered = [], [], 0
        for process, truths in runs:
            counter = process.ops[op]["counters"][event]
            # An op that has none is judged by what the other has.
            scale = truths[index] or truths[0]
            offs.append((counter["self"] - truths[index]) / scale)
            widths.append(counter["error"] / scale)
            covered += abs(counter["self"] - truths[index]) <= counter["error"]
        print(
            f"  {op:7}off by {statistics.mean(offs):+7.2%} on average, {max(offs, key=abs):+7.2%}"
            f" at worst; the interval, {statistics.median(widths):5.1%}, covers the truth"
            f" {covered} of {len(runs)} times",
            flush=True,
        )


def here(runs: int) -> None:
    for label, scenario, seeds in (
        ("Faults, all in the first op", "turns-faulting", range(1, runs + 1)),
        ("Faults, 12 and 4 in every turn", "turns-in-step", [0] * (1 + runs // 10)),
    ):
        results = []
        with rig.machine() as machine:
            for seed in seeds:
                process = machine.run(scenario, seed, 10_000, options=["--mode=sampled"])
                results.append((process, [int(word) for word in machine.output.split()]))
        summarise(label, "page-faults", results)


def in_guest(runs: int) -> None:
    # There an instruction takes 2 cycles and 2 ns.
    cases = {
        "Cycles, while the second op sleeps": ("10000 25000 0", 1 + runs // 20),
        "Cycles, with both at work": ("40000 25000 25000", 1 + runs // 50),
        "Cycles, with both at work, in short runs": ("1000 25000 25000", runs),
    }
    script = "".join(
        f"opstat run --mode sampled -e cycles --format json --report {case}-{seed}.json --"
        f" scenarios turns-running {seed} {arguments} >{case}-{seed}.txt\n"
        for case, (arguments, count) in enumerate(cases.values())
        for seed in range(1, count + 1)
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script").write_text(script)
        files = run_in_guest(Path(folder, "script"), Path(folder))
    for case, (label, (_, count)) in enumerate(cases.items()):
        results = []
        for seed in range(1, count + 1):
            (process,) = processes_in(files[f"{case}-{seed}.json"])  # type: ignore[no-untyped-call]
            results.append((process, [2 * int(n) for n in files[f"{case}-{seed}.txt"].split()]))
        summarise(label, "cycles", results)


if __name__ == "__main__":
    (in_guest if "--guest" in sys.argv else here)(int(sys.argv[1]) if sys.argv[1:] else 100)
