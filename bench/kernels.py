"""What finding the kernels costs a program: `bench/run --kernels [ROUNDS [NAME]]`.

As in overhead.py, a model runs three times at once on one CPU. Each is under `opstat run`, which
has another CPU: plainly, with a capture, which copies generated code, and by address, which also
has the faster timer.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from bench import rig
from bench.overhead import costs, with_interval
from tests.runtimes import stock

WAYS = [(), ("-o", "capture.opstat"), ("--by=address",)]


def copier_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    (copier,) = (task for task in tasks if (task / "comm").read_text() == "copy-code\n")
    return int((copier / "schedstat").read_text().split()[0]) / 1e9


def compare(machine: Any, label: str, command: list[Any], rounds: int) -> None:
    ratios: list[list[float]] = [[], []]
    faults: list[float] = []
    shares: list[float] = []
    for turn in range(rounds):
        start = time.monotonic()
        runs = {}
        for way in ((turn + step) % 3 for step in range(3)):
            run = ("opstat", "run", "--format=json", f"--report={way}.json", *WAYS[way], "--")
            runs[way] = machine.start(
                *run, *rig.ON_PROGRAMS_CPU, *command, stderr=subprocess.DEVNULL
            )
        time.sleep(3)
        shares.append(copier_seconds(runs[2].pid) / (time.monotonic() - start))
        plain, *others = costs([json.load(runs[way].stdout)["ns"][1:] for way in range(3)])
        for each, cost in zip(ratios, others):
            each.append(cost / plain)
        assert all(run.wait() == 0 for run in runs.values())
        reports = (json.loads((machine.folder / f"{way}.json").read_text()) for way in (0, 2))
        before, after = (report["processes"][0]["total"]["page-faults"] for report in reports)
        faults.append(after / before)
    cells = "".join(f"{with_interval(each):>20}" for each in (*ratios, faults))
    print(f"{label:24}{cells}{statistics.mean(shares):20.2%}", flush=True)


def main(rounds: int, name: str) -> None:
    os.sched_setaffinity(0, rig.CPUS[:1])
    os.environ["OMP_NUM_THREADS"] = "1"
    headings = ("time, capture", "time, by address", "faults, by address", "copying, of a CPU")
    print(f"{'More than a plain run':24}" + "".join(f"{each:>20}" for each in headings))
    torch = [stock.TORCH, stock.PROGRAMS / "torch_models.py", "--threads=1"]
    minilm = [stock.WHEELS, stock.PROGRAMS / "minilm.py", stock.MINILM, "--threads=1"]
    rows: dict[str, list[Any]] = {
        "PyTorch, ResNet-18": [*torch, "resnet", 40],
        "OpenVINO, MiniLM": [*minilm, 60, "--openvino"],
    }
    with rig.machine() as machine:
        for label, command in rows.items():
            if name.lower() in label.lower():
                compare(machine, label, command, rounds)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 8, "".join(sys.argv[2:3]))
