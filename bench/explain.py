"""How often `opstat explain` is right: `bench/run --explain bounds|advice [ROUNDS [NAME]]`.

`bounds` counts the right verdicts on kernels that are built to be bound by one thing. `advice` runs
each PyTorch model that has one cause of slowness, and its healthy twin. What following the advice
gains is timed without opstat.
"""

import json
import statistics
import sys
from typing import Any

from bench import rig
from tests.runtimes.stock import ADVICE, PROGRAMS, TORCH, advice_in, explained

# Each with its inferences and its right bound.
KERNELS = {
    "arithmetic": (200, "compute"),
    "l2": (100_000, "L2"),
    "dram": (10, "DRAM"),
    "latency": (20, "latency"),
    "twice": (100, None),
}


def bounds(machine: Any, rounds: int) -> None:
    limits: dict[str, list[Any]] = {name: [] for name in KERNELS}
    for _ in range(rounds):
        for name, (inferences, _) in KERNELS.items():
            process, _ = explained(machine, "bounded", name, inferences)
            (ceiling,) = process["ceilings"]
            limits[name].append(ceiling["blocks"][0]["limit"])
    print(f"{'Kernel':12}{'Right':>10}{'Share: least':>14}{'median':>8}{'most':>8}")
    for name, (_, right) in KERNELS.items():
        found = [each["level" if each["bound"] == "memory" else "bound"] for each in limits[name]]
        shares = sorted(each["share"] for each in limits[name])
        score = f"{found.count(right)} of {rounds}" if right else ""
        print(
            f"{name:12}{score:>10}{shares[0]:14.0%}{statistics.median(shares):8.0%}{shares[-1]:8.0%}"
        )


def advice(machine: Any, rounds: int, kinds: tuple[str, ...]) -> None:
    print(
        f"{'Advice':22}{'Earned':>8}{'In twin':>9}{'Promised':>10}{'Gained':>8}{'Ratio':>7}  Also"
    )
    for kind in kinds:
        ill, well = ((TORCH, PROGRAMS / "ailing.py", kind, state) for state in ("ill", "well"))
        promised, gained, others = [], [], set()
        in_twin = 0
        for _ in range(rounds):
            given, in_well = (advice_in(explained(machine, *each)[0]) for each in (ill, well))
            promised += [given.pop(kind)["gain"]] if kind in given else []
            others |= set(given)
            in_twin += kind in in_well
            slow, fast = (json.loads(machine.call(*each).stdout)["seconds"] for each in (ill, well))
            gained.append(1 - fast / slow)
        gain = statistics.median(gained)
        promise = statistics.median(promised) if promised else float("nan")
        print(
            f"{kind:22}{len(promised):8}{in_twin:9}{promise:10.0%}{gain:8.0%}{gain / promise:7.2f}",
            *sorted(others),
            sep="  ",
            flush=True,
        )


def main(part: str = "bounds", rounds: str = "", *kinds: str) -> None:
    with rig.machine() as machine:
        machine.call("opstat", "roofs")
        if part == "bounds":
            bounds(machine, int(rounds or 20))
        else:
            advice(machine, int(rounds or 3), kinds or ADVICE)


if __name__ == "__main__":
    main(*sys.argv[1:])
