"""The daemon's speed and memory: `bench/run --daemon [PERCENT of the full size]`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bench import rig


@contextmanager
def service() -> Iterator[tuple[Any, int]]:
    with rig.machine() as machine:
        yield machine, machine.start_daemon(mode=None, before=rig.ON_DAEMONS_CPU).pid


def flood(machine: Any, calls: int, ops: int, pace: int) -> Any:
    return machine.start(*rig.ON_PROGRAMS_CPU, "scenarios", "marking", calls, ops, pace)


def speed(size: float) -> None:
    print(
        f"{'Millions of markers a second':34}{'made':>6}{'daemon':>8}  lost calls: at first, later"
    )
    for ops, pace in ((1, 10_000), (10_000, 10_000), (1, 0), (10_000, 0)):
        calls = round(size * 100) * 1_000_000
        with service() as (machine, daemon):
            start = time.monotonic()
            program = flood(machine, calls, ops, pace)
            early, dropped, _ = map(int, program.stdout.read().split())
            seconds = time.monotonic() - start
            listed = machine.listed()[program.pid]
            taken = 2 * listed["calls"] / rig.cpu_seconds(daemon)
        exact = listed["calls"] + listed["lost_calls"] == calls
        label = f"  {ops:,} distinct, {'paced' if pace else 'flat out'}"
        print(
            f"{label:34}{2 * calls / seconds / 1e6:6.1f}{taken / 1e6:8.1f}  {early:,},"
            f" {dropped - early:,}; the sum is {'exact' if exact else 'WRONG'}",
            flush=True,
        )


def row(label: str, daemon: int, seconds: float) -> None:
    before = rig.cpu_seconds(daemon)
    time.sleep(seconds)
    share = (rig.cpu_seconds(daemon) - before) / seconds
    print(f"  {label:54}{share:9.3%}{rig.megabytes(daemon):7.0f}", flush=True)


def load(size: float) -> None:
    print(f"{'Load':56}{'of a core':>9}{'MB':>7}")
    with service() as (machine, daemon):
        row("Idle", daemon, 10 * size)
        machine.start("scenarios", "server").expect("ready")
        machine.listed()
        time.sleep(1)
        row("Idle, with a sleeping program and after a viewer", daemon, 10 * size)
    for processes in (10, 100):
        with service() as (machine, daemon):
            for _ in range(processes):
                machine.start(*rig.ON_PROGRAMS_CPU, "scenarios", "crowd", 10, 100).expect("started")
            time.sleep(10 * size)
            label = f"{processes} processes, {10 * processes:,} threads, {100 * processes:,} ops"
            row(label, daemon, 10 * size)
            machine.listed()
            row("  after `opstat ps`", daemon, 10 * size)


def flatness(size: float) -> None:
    print("MB after each fifth")

    def fifths(label: str, step: Any) -> None:
        with service() as (machine, daemon):
            sizes = "".join(f"{rig.megabytes(daemon):6.0f}" for _ in step(machine))
        print(f"  {label:44}{sizes}", flush=True)

    def markers(machine: Any) -> Iterator[None]:
        program = flood(machine, 10**12, 100, 10_000)
        for fifth in range(1, 6):
            while machine.listed().get(program.pid, {"calls": 0})["calls"] < fifth * size * 1e8:
                time.sleep(0.2)
            yield

    def processes(machine: Any) -> Iterator[None]:
        for _ in range(5):
            for _ in range(round(size * 400)):
                machine.call("scenarios", "crowd", 2, 100, input="")
            yield

    def names(machine: Any) -> Iterator[None]:
        program = machine.start("scenarios", "new-names", round(size * 100_000))
        for _ in range(5):
            program.expect("named")
            machine.listed()
            yield
            program.go_on()

    fifths(f"{size * 1e9:,.0f} markers", markers)
    fifths(f"{size * 2000:,.0f} processes, each with 100 new names", processes)
    fifths(f"{size * 500_000:,.0f} new names in one process", names)


if __name__ == "__main__":
    for part in (speed, load, flatness):
        part(float(sys.argv[1]) / 100 if sys.argv[1:] else 1)
