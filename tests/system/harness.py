"""Runs the real programs, in a folder of their own, and checks what every report must satisfy."""

import collections
import itertools
import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPSTAT_BUILD", SOURCE / "build"))
PLAIN_BUILD = BUILD if (BUILD / "test-bin/scenarios").exists() else SOURCE / "build"
PATIENCE = 60  # seconds for one step of a test
LONG_PATIENCE = 600  # for benchmarks, and for tests that are marked `patient`
NOBODY = 65534
# Before a program whose time off the CPU must be its own doing, and not the other tests'.
FAVOURED = ("nice", "-n", "-20")

# In a shell's background job it is ignored, which the programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def sum_of(rows, event):
    return sum(row["counters"].get(event, {"self": 0})["self"] for row in rows)


def check_conservation(sums):
    """The daemon makes a total from these parts, so this only shows that no row went missing."""
    for (event, total), rows in itertools.product(sums["total"].items(), ("ops", "layers")):
        elsewhere = sums["outside_ops"][event] + sums["unattributed"][event]
        assert sum_of(sums[rows], event) + elsewhere == total


def check_breakdowns(process):
    """The daemon sums each breakdown by itself from the calls, and they must agree.

    Hardware events are left out, since their rows may be scaled. For totals against perf's own
    counters, see test_counts.py.
    """
    breakdowns = {by: process[by] for by in ("types", "shapes", "paths")}
    for by in ("threads", "phases"):
        breakdowns[by] = [op for each in process[by] for op in each["ops"]]
    for event, total in process["total"].items():
        if process.event(event)["source"] == "hardware":
            continue
        in_ops = sum_of(process["ops"], event)
        sums = {by: sum_of(rows, event) for by, rows in breakdowns.items()}
        assert sums == dict.fromkeys(breakdowns, in_ops)
        assert process["marker_overhead"][event] <= process["outside_ops"][event] <= total
        for counter in filter(None, (op["counters"].get(event) for op in process["ops"])):
            assert counter["workers"] <= counter["self"]


class Process(dict):  # type: ignore[type-arg]
    """One process of a JSON report."""

    def __init__(self, fields):
        super().__init__(fields)
        assert set(self["total"]) == {
            event["name"] for event in self["events"] if event["available"]
        }
        for sums in (self, *self["stages"]):
            check_conservation(sums)
        check_breakdowns(self)
        self.ops = {op["name"]: op for op in self["ops"]}
        self.calls = {name: op["calls"] for name, op in self.ops.items()}
        self.mishaps = self["lost_calls"], self["unmatched_markers"], self["incomplete_calls"]

    def count(self, op, event="page-faults"):
        counter = self.ops[op]["counters"][event]
        return counter["self"], counter["total"], counter["workers"]

    def stage(self, name):
        return next(stage for stage in self["stages"] if stage["name"] == name)

    def event(self, name):
        return next(event for event in self["events"] if event["name"] == name)


def processes_in(text):
    return [Process(fields) for fields in json.loads(text)["processes"]]


def kernels_of(process):
    """Of a report by address: for each op, what most samples were among. That is a kind of
    multiplication such as "avx2 f32", or "none", or "unknown"."""
    times = {name: collections.Counter() for name in process.ops}
    for place in process["code"]:
        isa = place.get("isa")
        kind = "{name} {type}".format(**isa).strip() or "none" if isa else "unknown"
        if place["name"] in times:
            times[place["name"]][kind] += sum_of([place], "task-clock")
    return {name: each.most_common(1)[0][0] for name, each in times.items() if each}


def check_teams(process, output):
    """Of tests/programs/teams.c. A runtime's own first steps fault a few times too."""
    assert output.split() == ["24960"] * 2
    assert process.mishaps == (0, 0, 0)
    for op, pages in (("small", 1000), ("large", 3000)):
        own, _, workers = process.count(op)
        assert 2 * pages <= workers < 2 * pages + 20
        assert pages <= own - workers < pages + 20


def needs_root():
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")


def ordinary_user():
    """Options for subprocess, for a user who may count but has no privilege."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel lets no ordinary user count")
    return as_user(NOBODY) if os.geteuid() == 0 else {}


def as_user(uid):
    needs_root()
    return {"user": uid, "group": uid, "extra_groups": []}


def told_of_cpus(machine, count):
    """Before a command that is to see so many CPUs, in a list that repeats the real ones."""
    needs_root()
    cpus = itertools.islice(itertools.cycle(sorted(os.sched_getaffinity(0))), count)
    listed = machine.folder / "online"
    listed.write_text(",".join(map(str, cpus)))
    script = f'mount --bind {listed} /sys/devices/system/cpu/online && exec "$@"'
    return "unshare", "--mount", "sh", "-c", script, "sh"


class Started(subprocess.Popen):  # type: ignore[type-arg]
    patience: float

    def expect(self, start):
        line = self.stdout.readline()
        assert line.startswith(start)
        return line.split()

    def go_on(self):
        self.stdin.write("\n")
        self.stdin.flush()

    def serve(self, requests):
        """For the scenario "server", in which each has 100 faults."""
        self.stdin.write(f"{requests}\n")
        self.stdin.flush()
        self.expect("served")

    def finish(self):
        self.stdin.close()
        assert self.wait(self.patience) == 0

    @contextmanager
    def frozen(self):
        self.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT)


class Daemon(Started):
    log: Path
    config: Path

    def port_of(self, what):
        return int(re.findall(f"{what} on port ([0-9]+)", self.log.read_text())[-1])

    def reload(self, config):
        """Returns what it then logs."""
        before = len(self.log.read_text())
        self.config.write_text(config)
        self.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search("reloaded|reload failed", self.log.read_text()[before:]))
        return self.log.read_text()[before:]


class Machine:
    def __init__(self, installed, folder, patience=LONG_PATIENCE, on_step=lambda: None):
        """on_step is called before each program is started."""
        folder.chmod(0o1777)
        self.patience = patience
        self.on_step = on_step
        self.installed = installed
        self.folder = folder
        self.sockets = folder / "service"
        self.started = []
        self.daemons = []
        self.env = {
            # Models stay where they were downloaded to.
            "HF_HOME": f"{os.environ.get('XDG_CACHE_HOME', Path.home() / '.cache')}/huggingface",
            **os.environ,
            "PATH": f"{installed}/bin:{installed}/test-bin:{os.environ['PATH']}",
            "OPSTAT_DIR": str(self.sockets),
            "XDG_RUNTIME_DIR": str(folder),
            "XDG_CACHE_HOME": str(folder / "cache"),  # so that no roofs are kept at first
            # A private daemon's findings would otherwise fail no test.
            "ASAN_OPTIONS": f"log_path={folder}/sanitizer",
            "UBSAN_OPTIONS": f"log_path={folder}/sanitizer:print_stacktrace=1",
        }

    def options(self, more):
        return {"env": self.env, "cwd": self.folder, "encoding": "utf-8", **more}

    def call(self, *command, status=0, **more):
        words = [str(word) for word in command]
        self.on_step()
        done = subprocess.run(
            words, capture_output=True, timeout=self.patience, **self.options(more)
        )
        assert done.returncode == status, done.stderr
        return done

    def start(self, *command, kind=Started, **more):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.on_step()
        self.started.append(kind([str(word) for word in command], **self.options(pipes | more)))
        self.started[-1].patience = self.patience
        return self.started[-1]

    def start_daemon(self, *options, mode="exact", before=(), config=None, **more):
        """With a mode of None, it is the service's default."""
        if mode:
            options = (f"--mode={mode}", *options)
        log = self.folder / f"daemon-{len(self.daemons)}.log"
        if config is not None:
            log.with_suffix(".toml").write_text(config)
            options = ("--config", log.with_suffix(".toml"), *options)
        with log.open("w") as file:
            daemon = self.start(*before, "opstatd", *options, kind=Daemon, stderr=file, **more)
        daemon.log, daemon.config = log, log.with_suffix(".toml")
        wait_until(lambda: "listening" in log.read_text() or daemon.poll() is not None)
        assert daemon.poll() is None, log.read_text()
        self.daemons.append(daemon)
        return daemon

    def run_all(self, *command, options=(), before=(), **more):
        """The processes that `opstat run` reports; self.output and self.errors get the streams."""
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)  # it may be another user's
        run = ("opstat", "run", "--format=json", "--report", report, *options, "--")
        done = self.call(*before, *run, *command, **more)
        self.output, self.errors = done.stdout, done.stderr
        return processes_in(report.read_text())

    def run(self, *scenario, **more):
        (process,) = self.run_all("scenarios", *scenario, **more)
        return process

    def start_server(self, *before, **more):
        server = self.start(*before, "scenarios", "server", **more)
        server.expect("ready")
        return server

    def attack(self, *way, **more):
        """Returns the outcome, while the attacker holds what it has."""
        source = Path(__file__).with_name("attacker.py").read_text()
        return self.start("/usr/bin/python3", "-c", source, *way, **more).stdout.readline().strip()

    def report(self, started, *options, **more):
        text = self.call(
            "opstat", "report", "--format=json", "--pid", started.pid, *options, **more
        ).stdout
        (process,) = processes_in(text)
        return process

    def listed(self, *options, **more):
        report = json.loads(self.call("opstat", "ps", "--format=json", *options, **more).stdout)
        return {process["pid"]: process for process in report["processes"]}

    def close(self):
        living = [daemon for daemon in self.daemons if daemon.poll() is None]
        crashed = [d.returncode for d in self.daemons if d.returncode not in (None, 0, -9)]
        for started in reversed(self.started):
            started.terminate() if started in living else started.kill()
            with suppress(subprocess.TimeoutExpired):
                started.wait(self.patience)
            started.kill()  # a daemon that hangs, which fails the test below
        assert [log.read_text() for log in self.folder.glob("sanitizer*")] == []
        assert crashed == []
        assert all(daemon.returncode == 0 for daemon in living)
