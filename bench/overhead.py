"""What being counted by the service costs whole models: `bench/run --overhead [ROUNDS [NAME]]`.

In each round a model runs three times at once, on one thread and one CPU: plainly, with every
inference marked, and with a budget of 1%. The scheduler gives each an equal share, a few
milliseconds at a time, so that the machine's moods hit all alike and their times are in the ratio
of their costs. The daemons have another CPU.
"""

import collections
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from bench import rig
from tests.runtimes import stock

WAYS = {"every inference marked": (), "--overhead 1%": ("--overhead", "1%")}


@dataclass
class Way:
    """The sums over the rounds."""

    machine: Any
    ratios: list[float] = field(default_factory=list)
    footers: list[float] = field(default_factory=list)
    layers_ns: collections.Counter[str] = field(default_factory=collections.Counter)
    inferences: int = 0
    unmarked: int = 0

    def add(self, ratio: float, program: Any) -> None:
        process = self.machine.report(program)
        assert process["calls"] and not process["lost_calls"], process["notes"]
        steady = process.stage("steady")
        self.ratios.append(ratio)
        self.footers.append(steady["slowdown"]["total"])
        self.inferences += steady["iterations"]
        self.unmarked += steady.get("unmarked_iterations", 0)
        for layer in steady["layers"]:
            self.layers_ns[layer["name"]] += layer["counters"]["task-clock"]["self"]


def finish(program: Any) -> list[float]:
    """Its inferences' times. One that does not time itself loads in a moment, and has one time."""
    output = program.stdout.read()
    _, status, usage = os.wait4(program.pid, 0)
    assert status == 0
    times: list[float] = json.loads(output)["ns"][1:] if output.startswith("{") else []
    return times or [usage.ru_utime + usage.ru_stime]


def costs(all_times: list[list[float]]) -> list[float]:
    """Each one's mean, over the middle of the time in which all were running."""
    shortest = min(map(sum, all_times))
    means = []
    for times in all_times:
        ends = zip(times, itertools.accumulate(times))
        middle = [ns for ns, end in ends if shortest / 8 < end < shortest * 7 / 8]
        means.append(statistics.mean(middle or times))
    return means


def with_interval(ratios: list[float]) -> str:
    mean = f"{statistics.mean(ratios) - 1:+7.2%}"
    if len(ratios) < 5:
        return f"{mean:16}"
    t = 1.96 + 2.4 / (len(ratios) - 2)  # Student's, near enough
    return f"{mean} ± {t * statistics.stdev(ratios) / math.sqrt(len(ratios)):6.2%}"


def worst_estimate(full: Way, budget: Way) -> float:
    """Of the CPU time an inference, among the ten largest layers."""
    errors = (
        budget.layers_ns[name] / budget.inferences / (ns / full.inferences) - 1
        for name, ns in full.layers_ns.most_common(10)
    )
    return max(errors, key=abs)


def compare(label: str, command: list[Any], rounds: int) -> None:
    with ExitStack() as stack:
        machines = [stack.enter_context(rig.machine()) for _ in range(3)]
        ways = [Way(machine) for machine in machines[1:]]
        for machine, options in zip(machines[1:], WAYS.values()):
            machine.start_daemon(mode=None, before=rig.ON_DAEMONS_CPU)
            lines = machine.call("opstat", "env", *options).stdout.splitlines()
            machine.env.update(line.split("=", 1) for line in lines)
        for turn in range(rounds):
            programs = {
                way: machines[way].start(*rig.ON_PROGRAMS_CPU, *command, stderr=subprocess.DEVNULL)
                for way in ((turn + step) % 3 for step in range(3))
            }
            plain, *counted = costs([finish(programs[way]) for way in range(3)])
            for index, way in enumerate(ways):
                way.add(counted[index] / plain, programs[index + 1])
    cells = "".join(
        f"{with_interval(way.ratios):>24}{statistics.mean(way.footers):8.2%}" for way in ways
    )
    marked = 1 - ways[1].unmarked / ways[1].inferences
    print(f"{label:34}{cells}{marked:8.1%}{worst_estimate(*ways):+13.1%}", flush=True)


def main(rounds: int, name: str) -> None:
    os.sched_setaffinity(0, rig.CPUS[:1])
    os.environ["OMP_NUM_THREADS"] = "1"
    headings = "".join(f"{way:>24}{'footer':>8}" for way in WAYS)
    print(f"{'More time, with':34}{headings}{'marked':>8}{'worst layer':>13}")
    torch = [stock.TORCH, stock.PROGRAMS / "torch_models.py", "--threads=1"]
    minilm = [stock.WHEELS, stock.PROGRAMS / "minilm.py", stock.MINILM, "--threads=1"]
    with rig.machine() as machine:
        decode = stock.compile_decoder(machine.folder / "decode")  # type: ignore[no-untyped-call]
        rows: dict[str, list[Any]] = {
            "The ResNet-18 example": ["resnet", 50],
            "llama.cpp, SmolLM2": [decode, stock.SMOLLM2, 4, 150, 1],
            "PyTorch, distilgpt2": [*torch, "gpt", 200],
            "PyTorch, 100 tiny layers": [*torch, "tiny", 4000],
            "ONNX Runtime, MiniLM, 10 tokens": [*minilm, 1200, "--tokens=10"],
            "ONNX Runtime, MiniLM, 128 tokens": [*minilm, 100],
            "OpenVINO, MiniLM, 10 tokens": [*minilm, 600, "--tokens=10", "--openvino"],
        }
        for label, command in rows.items():
            if name.lower() in label.lower():
                compare(label, command, rounds)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10, "".join(sys.argv[2:3]))
