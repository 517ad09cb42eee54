"""opstat.profile() round a program's own markers. tests/runtimes has it round real models."""

import json
import sys

import pytest

from tests.python.in_place import give_package
from tests.system.harness import FAVOURED, needs_root, processes_in, wait_until
from tests.system.test_containers import container
from tests.system.test_explain import LOW, keep_roofs
from tests.system.test_unprivileged import REFUSED

START = """
import concurrent.futures, glob, mmap, opstat, os, select, signal, sys, warnings

warnings.filterwarnings("ignore", "These rows have no limits")
pages = mmap.mmap(-1, 4096 * 20_000)
pages.madvise(mmap.MADV_NOHUGEPAGE)
pool = concurrent.futures.ThreadPoolExecutor(2)

@opstat.op
def touch(count=100):
    pages[pages.tell() : pages.tell() + 4096 * count : 4096] = bytes(count)
    pages.seek(4096 * count, 1)

def calls(profile, **options):
    return {row["name"]: row["calls"] for row in profile.ops(**options)}

def children(pid="self"):
    return [int(each) for path in glob.glob(f"/proc/{pid}/task/*/children")
            for each in open(path).read().split()]

def state():
    return [children(), os.listdir("/proc/self/fd"), os.listdir("/proc/self/task"),
            dict(os.environ), list(sys.meta_path), list(sys.path)]

def failure_of(function):
    try:
        function()
    except BaseException as error:
        return f"{type(error).__name__}: {error}"
"""


@pytest.fixture
def python(machine):
    give_package(machine)
    return lambda program, *before: machine.call(*before, sys.executable, "-c", START + program)


def test_each_block_has_its_own_calls_of_every_thread_and_leaves_nothing(machine, python):
    # cpu-clock is read at each marker, through a descriptor of each thread, as hardware events are.
    done = python("""
list(pool.map(touch, [500] * 4))
before = state()
for round in range(1, 4):
    touch()
    with opstat.profile(events=["page-faults", "cpu-clock"]) as p:
        with opstat.iteration():
            list(pool.map(touch, [100] * 4 * round))
            touch()
    assert state() == before, (state()[:3], before[:3])
    (row,) = p.ops(stage="steady")
    assert (row["calls"], row["iterations"]) == (4 * round + 1, 1), row
    assert 100 <= row["page-faults"] / row["calls"] < 105, row
    assert row["cpu-clock"] > 0 and row["task-clock"] > 0
p.save("last.opstat")
assert p.ops() == opstat.read_ops("last.opstat")
print(p)
""")
    assert done.stdout == machine.call("opstat", "report", "last.opstat").stdout
    assert "touch" in done.stdout
    assert done.stderr == ""
    assert list(machine.folder.glob("opstat/*")) == []


def test_mistakes_interrupts_and_forks(python):
    python("""
before = state()
assert "ValueError: mode is" in failure_of(lambda: opstat.profile(mode="off"))
assert "no-such" in failure_of(opstat.profile(events="no-such").__enter__)
assert "not been used" in failure_of(opstat.profile().ops)
assert state() == before

p = opstat.profile()
def interrupted():
    with p:
        touch()
        assert "neither nest nor overlap" in failure_of(opstat.profile().__enter__)
        assert "neither nest" in pool.submit(failure_of, opstat.profile().__enter__).result()
        assert "until its `with` block has ended" in failure_of(p.ops)
        if (child := os.fork()) == 0:
            touch()
            p.__exit__()
            with opstat.profile(mode="sampled") as own:
                for _ in range(3):
                    touch()
            os._exit(calls(own)["touch"])
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
        touch()
        os.killpg(0, signal.SIGINT)
os.setpgid(0, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
assert (failure := failure_of(interrupted)) == "KeyboardInterrupt: ", failure
assert calls(p) == {"touch": 2}
""")


def test_a_child_does_not_wait_for_a_thread_that_was_inside_the_dynamic_loader(machine, python):
    python(f"""
import ctypes, threading
ctypes.CDLL("{machine.installed}/test-bin/libteams.so")  # whose calls of OpenMP get hooks
entered, forked = threading.Event(), threading.Event()

@ctypes.CFUNCTYPE(ctypes.c_int)
def stay():
    entered.set()
    return forked.wait()

with opstat.profile() as p:
    touch()
    pool.submit(ctypes.CDLL(None).dl_iterate_phdr, stay, None)
    entered.wait()
    if (child := os.fork()) == 0:
        touch()
        os._exit(0)
    forked.set()
    has_ended = select.select([os.pidfd_open(child)], [], [], 30)[0]
    os.kill(child, signal.SIGKILL)
assert has_ended and os.waitpid(child, 0)[1] == 0
assert calls(p) == {{"touch": 1}}
""")


def test_threads_that_are_marking_miss_neither_the_start_of_a_block_nor_its_end(machine):
    """Whole blocks would be too slow, so tests/programs/windows.c has only the markers' part."""
    machine.start_daemon()
    nowhere = machine.env | {"OPSTAT_DIR": str(machine.folder / "nowhere")}
    program = machine.start(*FAVOURED, "windows", machine.sockets, 300, env=nowhere)
    assert program.stdout.readline() == "0\n"
    program.finish()
    process = machine.report(program)
    assert (process.calls, process.mishaps) == ({"inside": 900}, (0, 0, 0))


def test_the_counters_of_a_thread_that_marks_no_more_are_stopped(python):
    # A second descriptor keeps a counter alive, as the mapped page of a hardware counter does.
    python("""
def is_counter(path):
    return os.path.exists(path) and "perf_event" in os.readlink(path)

with opstat.profile(events="cpu-clock"):
    pool.submit(touch).result()
    kept = [os.dup(int(path[14:])) for path in glob.glob("/proc/self/fd/*") if is_counter(path)]
    assert len(kept) == 2

def counts():
    pool.submit(sum, range(100_000)).result()
    return [os.read(fd, 256) for fd in kept]

assert counts() == counts()
""")


def test_without_perf_event_open_it_has_counts_and_limits_and_says_what_is_missing(machine, python):
    keep_roofs(machine, gops=LOW, gbps=1)
    program = """
import hashlib, json, time
text, spun = bytes(100_000), []

def spin(_=None):
    start = time.thread_time_ns()
    while time.thread_time_ns() < start + 40e6:
        hashlib.sha256(text)  # without the GIL
    spun.append(time.thread_time_ns() - start)

list(pool.map(spin, range(2)))
touch()
before = state()
for _ in range(2):
    spun.clear()
    with opstat.profile() as p, opstat.iteration():
        for _ in range(3):
            touch()
        with opstat.op("stated").work(flops=10**6, bytes=10):
            hashlib.sha256(100 * text)
        start = time.perf_counter_ns()
        with opstat.op("spin"):
            spin()
            list(pool.map(spin, range(2)))
        took = time.perf_counter_ns() - start
    assert state() == before
    rows = {row["name"]: row for row in p.ops()}
    shown = [str(p), str(p.explain()), p.html(), p.explain().html()]
    print(json.dumps([rows, sum(spun), took, shown]))
"""
    done = python(program, *FAVOURED, *REFUSED)
    first, second = map(json.loads, done.stdout.splitlines())
    for rows, cpu_ns, wall_ns, shown in (first, second):
        calls = {name: row["calls"] for name, row in rows.items()}
        assert calls == {"touch": 3, "stated": 1, "spin": 1}
        assert 300 <= rows["touch"]["page-faults"] < 315
        spin = rows["spin"]
        assert spin["task-clock"] == pytest.approx(cpu_ns, rel=0.05)
        assert 80e6 <= spin["total_ns"] <= wall_ns
        assert rows["stated"]["bound"] == "compute"
        assert rows["stated"]["floor_ns"] == pytest.approx(10**6 / LOW)
        for text in (" ".join(each.split()) for each in shown):
            assert text.count("Missing: ") == text.count("`--cap-add PERFMON`") == 1
    assert done.stderr == ""


def test_a_daemon_that_dies_is_a_warning_and_the_next_block_works(python):
    done = python("""
before = state()
with opstat.profile():
    touch()
    (recorder,) = children()
    (daemon,) = children(recorder)
    os.kill(daemon, signal.SIGKILL)
    touch()
assert state() == before
with opstat.profile() as p:
    touch()
assert calls(p) == {"touch": 1}
""")
    assert "opstat.profile() did not count its whole block" in done.stderr


TWO_BLOCKS = """
for count in (1, 2):
    touch()
    with opstat.profile() as p:
        for _ in range(count):
            touch()
    assert calls(p) == {"touch": count}, p
touch()
"""


def test_a_run_around_it_misses_no_call(machine, python):
    python(TWO_BLOCKS, "opstat", "run", "--format=json", "--report=run.json", "--")
    (process,) = (p for p in processes_in((machine.folder / "run.json").read_text()) if p.calls)
    assert process.calls == {"touch": 6}
    assert process.mishaps == (0, 0, 0)


@pytest.mark.parametrize("mode, calls", [("sampled", 6), ("off", 0)])
def test_beside_a_service(machine, python, mode, calls):
    machine.start_daemon(mode=mode)
    python(TWO_BLOCKS)
    assert [each["calls"] for each in machine.listed().values()] == [calls]


def test_a_service_stops_counting_a_process_that_marked_only_in_the_block(machine):
    give_package(machine)
    machine.start_daemon(mode="sampled")
    program = "with opstat.profile() as p: touch()\nprint(calls(p)['touch'], flush=True); input()"
    started = machine.start(sys.executable, "-c", START + program)
    assert json.loads(started.stdout.readline()) == 1
    wait_until(lambda: started.pid not in machine.listed())


def test_in_a_container_the_service_counts_a_block(machine, python):
    needs_root()
    daemon = machine.start_daemon()
    program = "with opstat.profile() as p: touch()\nprint(json.dumps(calls(p)))"
    done = python("import json\n" + program, *container(machine, user=()))
    assert json.loads(done.stdout) == {"touch": 1} and "counting process" in daemon.log.read_text()
