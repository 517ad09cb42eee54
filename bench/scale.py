"""The service at a server's size: `bench/run --scale [PART [PERCENT of the full size]]`.

The parts are threads, shapes, fleet, table and neighbours. Those that fake CPUs or act as another
user need root.
"""

import os
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bench import rig
from tests.system.harness import NOBODY, as_user, told_of_cpus, wait_until


@contextmanager
def service(*options: Any, cpus: int = 0, **more: Any) -> Iterator[tuple[Any, Any]]:
    with rig.machine() as machine:
        faking = told_of_cpus(machine, cpus) if cpus else ()  # type: ignore[no-untyped-call]
        before = (*faking, *rig.ON_DAEMONS_CPU)
        yield machine, machine.start_daemon(*options, **{"mode": None, "before": before, **more})


@contextmanager
def meanwhile(work: Callable[[], object], seconds: float) -> Iterator[None]:
    """Does the work again and again, so many seconds apart."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            work()

    thread = threading.Thread(target=repeat)
    thread.start()
    yield
    stop.set()
    thread.join()


def costs_of(program: Any) -> list[int]:
    program.expect("ready")
    program.go_on()
    return [int(program.stdout.readline()) for _ in range(4)]


def threads(size: float) -> None:
    kinds = ("a thread", "one that marks", "two switches", "a child that marks")
    print(f"{'µs, and times that with no daemon':34}" + "".join(f"{kind:>20}" for kind in kinds))
    for cpus in (0, 256):
        with service(cpus=cpus) as (machine, daemon):
            command = (*rig.ON_PROGRAMS_CPU, "scenarios", "thread-costs", round(2000 * size))
            plain = machine.start(*command, env=machine.env | {"OPSTAT_DIR": "/nonexistent"})
            counted = machine.start(*command)
            rounds = [(costs_of(plain), costs_of(counted)) for _ in range(5)]
            cells = ""
            for kind in range(len(kinds)):
                ns = statistics.median(both[1][kind] for both in rounds)
                ratio = statistics.median(both[1][kind] / both[0][kind] for both in rounds)
                cells += f"{ns / 1000:13.1f} {ratio:5.2f}x"
            lost = machine.listed()[counted.pid]["lost_calls"]
            print(f"  {cpus or len(rig.CPUS):3} CPUs, {lost} calls lost".ljust(34) + cells)
            before = len(os.listdir(f"/proc/{daemon.pid}/fd"))
            crowd = machine.start("scenarios", "burst", 200)
            crowd.expect("attached")
            crowd.go_on()
            crowd.expect("marked")
            time.sleep(1)
            added = len(os.listdir(f"/proc/{daemon.pid}/fd")) - before
            lost = machine.listed()[crowd.pid]["lost_calls"]
            print(f"    200 threads at once: {added} descriptors, {lost} calls lost", flush=True)


def shapes(size: float) -> None:
    title = "500 ops, 2 million calls a second"
    print(f"{title:50}{'ns a call':>10}{'x first':>9}  lost: at first, later")
    readings = ("--mode=exact", "-e", "minor-faults,major-faults,cpu-clock,migrations,task-clock")
    first = 0.0
    for label, count, workers, options in (
        ("one shape", 1, 0, ()),
        ("128 shapes", 128, 0, ()),
        ("one shape, four readings, four workers (slower)", 1, 4, readings),
    ):
        with service(*options) as (machine, daemon):
            scenario = ("shapes", 500, count, round(size * (4000 if workers else 16_000)), 500)
            program = machine.start(
                *rig.ON_PROGRAMS_CPU, "scenarios", *scenario, workers, rig.CPUS[0]
            )
            program.expect("warm")
            warm, seconds = machine.listed()[program.pid], rig.cpu_seconds(daemon.pid)
            program.go_on()
            program.expect("done")
            seconds = rig.cpu_seconds(daemon.pid) - seconds
            listed = machine.listed()[program.pid]
        ns = 1e9 * seconds / (listed["calls"] - warm["calls"])
        first = first or ns
        lost = f"{warm['lost_calls']:,}, {listed['lost_calls'] - warm['lost_calls']:,}"
        print(f"  {label:48}{ns:10.0f}{ns / first:9.2f}  {lost}", flush=True)


def fleet(size: float) -> None:
    print(
        f"{'10 threads, 100 ops in 16 shapes, 10,000 calls a second':58}{'of a core':>10}{'MB':>6}"
    )
    config = '[metrics]\nlisten = "127.0.0.1:0"\nusers = ["*"]\nops_per_user = 20000\n'
    for processes in (10, max(round(100 * size), 10)):
        with service(config=config) as (machine, daemon):
            for _ in range(processes):
                machine.start(*rig.ON_PROGRAMS_CPU, "scenarios", "fleet", 10, 100, 16).expect(
                    "started"
                )
            url = f"http://127.0.0.1:{daemon.port_of('/metrics')}/metrics"
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def row(label: str, pid: int = daemon.pid) -> None:
                before = rig.cpu_seconds(pid)
                time.sleep(15 * size)
                share = (rig.cpu_seconds(pid) - before) / (15 * size)
                print(f"  {label:56}{share:10.1%}{rig.megabytes(pid):6.0f}", flush=True)

            time.sleep(10 * size)
            row(f"{processes} such processes")
            screen, terminal = os.openpty()
            top = (*rig.ON_PROGRAMS_CPU, "opstat", "top")
            machine.start(
                *top, stdin=terminal, stdout=terminal, env=machine.env | {"TERM": "xterm"}
            )
            with (
                meanwhile(lambda fd=screen: os.read(fd, 1 << 20), 0),  # type: ignore[misc]
                meanwhile(machine.listed, 5 * size),
                meanwhile(lambda o=opener, u=url: o.open(u).read(), 14 * size),  # type: ignore[misc]
            ):
                row("  with top, ps each 5 s, and a scrape each 15 s")
            lost = sum(each["lost_calls"] for each in machine.listed().values())
            print(f"    {lost} calls lost")


def table(size: float) -> None:
    with service() as (machine, daemon):
        ops = round(60_000 * size)
        program = machine.start("scenarios", "shapes", ops, 1, 2, 5000)
        program.expect("warm")
        program.go_on()
        program.expect("done")
        machine.listed()
        print(f"{f'A report of {ops:,} ops':28}{'s':>6}{'MB':>6}{'the daemon, more MB':>21}")
        for label, options in (("the table", ()), ("JSON, which has all rows", ("--format=json",))):
            before, start = rig.megabytes(daemon.pid), time.monotonic()
            report = machine.start("opstat", "report", *options, stdout=subprocess.DEVNULL)
            usage = os.wait4(report.pid, 0)[2]
            seconds, more = time.monotonic() - start, rig.megabytes(daemon.pid) - before
            print(f"  {label:26}{seconds:6.2f}{usage.ru_maxrss / 1000:6.0f}{more:21.0f}")


def neighbours(size: float) -> None:
    print(f"{'While root runs':44}{'ms for another user':>20}{'lost':>6}{'MB':>6}")

    def nothing(_: Any) -> None:
        time.sleep(3 * size)

    def flood(machine: Any) -> None:
        machine.call("scenarios", "marking", round(size * 100) * 1_000_000, 10_000)

    def reports(machine: Any) -> None:
        for _ in range(round(20 * size)):
            machine.start("scenarios", "many-rows").expect("done")
        machine.call("opstat", "report")
        machine.call("opstat", "watch", "--count=3", "--interval=0.1s", "--mode=exact")

    def crowds(machine: Any) -> None:
        program = machine.start("scenarios", "burst", round(2000 * size))
        program.expect("attached")
        program.go_on()
        program.expect("marked")
        machine.call("opstat", "watch", "--count=1", "-e", "minor-faults", "--pid", program.pid)
        program.finish()

    def stranger(machine: Any) -> None:
        program = machine.start("scenarios", "sleepers", round(2000 * size))
        program.expect("asleep")
        machine.call("opstat", "watch", "--count=1", "--pid", program.pid)
        program.finish()

    for label, work in (
        ("nothing", nothing),
        ("a flood of markers", flood),
        ("20 programs of 65,000 rows, with reports", reports),
        ("2,000 threads, watched with new events", crowds),
        ("2,000 threads without markers, watched", stranger),
    ):
        with service(cpus=256) as (machine, daemon):
            user = as_user(NOBODY)  # type: ignore[no-untyped-call]
            program = machine.start("scenarios", "bystander", daemon.pid, **user)
            program.expect("ready")
            work(machine)
            program.go_on()
            calls, ns = map(int, program.stdout.readline().split())
            wait_until(lambda p=program: p.poll() is not None)  # type: ignore[no-untyped-call]
            lost = calls - machine.report(program).calls["steady"]
            print(
                f"  {label:42}{ns / 1e6:20.1f}{lost:6}{rig.megabytes(daemon.pid):6.0f}", flush=True
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (threads, shapes, fleet, table, neighbours)}
    chosen = sys.argv[1] if sys.argv[1:] and sys.argv[1] != "all" else None
    with suppress(KeyboardInterrupt):
        for part in [parts[chosen]] if chosen else parts.values():
            part(float(sys.argv[2]) / 100 if sys.argv[2:] else 1)
