"""What being counted by the service costs whole models: `bench/run --overhead [ROUNDS]`.

In each round a model runs three times at once, on one thread and one CPU: plainly, sampled and
exact. The scheduler gives each an equal share, a few milliseconds at a time, so that the machine's
moods hit all alike and their times are in the ratio of their costs. The daemons have another CPU.
"""

import json
import math
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from typing import Any

from bench import rig
from tests.runtimes import stock

MODES = ("sampled", "exact")


def finish(program: Any) -> tuple[float, float]:
    """Its cost, and its CPU seconds."""
    output = program.stdout.read()
    _, status, usage = os.wait4(program.pid, 0)
    assert status == 0
    seconds = usage.ru_utime + usage.ru_stime
    if not output.startswith("{"):  # it does not time itself, but loads in a moment
        return seconds, seconds
    # The middle ones, while the other two are running too.
    times = json.loads(output)["ns"]
    return statistics.mean(times[len(times) // 6 : -len(times) // 6]), seconds


def with_interval(ratios: list[float]) -> str:
    mean = f"{statistics.mean(ratios) - 1:+7.2%}"
    if len(ratios) < 5:
        return f"{mean:16}"
    t = 1.96 + 2.4 / (len(ratios) - 2)  # Student's, near enough
    return f"{mean} ± {t * statistics.stdev(ratios) / math.sqrt(len(ratios)):6.2%}"


def compare(label: str, command: list[Any], rounds: int) -> None:
    with ExitStack() as stack:
        machines = [stack.enter_context(rig.machine()) for _ in range(3)]
        daemons = []
        for machine, mode in zip(machines[1:], MODES):
            events = ("-e", "task-clock,page-faults") if mode == "exact" else ()
            daemons.append(machine.start_daemon(*events, mode=mode, before=rig.ON_DAEMONS_CPU).pid)
            lines = machine.call("opstat", "env").stdout.splitlines()
            machine.env.update(line.split("=", 1) for line in lines)
        results = []
        for turn in range(rounds):
            programs = {
                way: machines[way].start(*rig.ON_PROGRAMS_CPU, *command, stderr=subprocess.DEVNULL)
                for way in ((turn + step) % 3 for step in range(3))
            }
            results.append([finish(programs[way]) for way in range(3)])
        cells = ""
        for way, daemon in enumerate(daemons, 1):
            cells += f"{with_interval([each[way][0] / each[0][0] for each in results]):>20}"
            cells += f"{rig.cpu_seconds(daemon) / sum(each[way][1] for each in results):8.2%}"
            counted = machines[way].listed().values()
            assert any(each["calls"] for each in counted), "nothing was marked"
            assert not any(each["lost_calls"] for each in counted), "calls were lost"
    print(f"{label:24}{cells}", flush=True)


def main(rounds: int) -> None:
    os.sched_setaffinity(0, rig.CPUS[:1])
    os.environ["OMP_NUM_THREADS"] = "1"
    print(f"{'More time, with':24}" + "".join(f"{mode:>20}{'daemon':>8}" for mode in MODES))
    with rig.machine() as machine:
        decode = stock.compile_decoder(machine.folder / "decode")  # type: ignore[no-untyped-call]
        compare("The ResNet-18 example", ["resnet", 50], rounds)
        compare("llama.cpp, SmolLM2", [decode, stock.SMOLLM2, 4, 80, 1], rounds)
        torch = [stock.TORCH, stock.PROGRAMS / "torch_models.py", "--threads=1"]
        compare("PyTorch, distilgpt2", [*torch, "gpt", 100], rounds)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 15)
