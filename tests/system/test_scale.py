"""Many CPUs, many threads and many shapes, and the neighbours of a user who has them."""

import os
import time
from pathlib import Path

import pytest

from tests.system.harness import FAVOURED, NOBODY, as_user, told_of_cpus, wait_until

CPUS = pytest.mark.parametrize("cpus", [2, 256])


def start_daemon(machine, cpus, *options, **more):
    return machine.start_daemon(*options, before=(*FAVOURED, *told_of_cpus(machine, cpus)), **more)


def start_attached(machine, *command):
    program = machine.start(*command)
    program.expect("attached")
    machine.listed()  # by which time its first thread has records
    return program


def descriptors_of(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


@CPUS
def test_threads_that_start_at_once_neither_wait_nor_lose_a_call(machine, cpus):
    daemon = start_daemon(machine, cpus, mode="sampled")
    program = start_attached(machine, "scenarios", "burst", 400)
    with daemon.frozen():
        program.go_on()
        program.expect("marked")
    program.finish()
    process = machine.report(program)
    assert (process.calls, process.mishaps) == ({"first": 1, "burst": 400}, (0, 0, 0))
    assert sum(thread["calls"] == 1 for thread in process["threads"]) == 401


@CPUS
def test_threads_in_turn_neither_wait_nor_lose_a_call(machine, cpus):
    daemon = start_daemon(machine, cpus, mode="sampled")
    program = start_attached(machine, "scenarios", "requests", 10_000)
    with daemon.frozen():
        program.go_on()
        program.expect("served")
    process = machine.report(program)
    assert process.calls == {"first": 1, "parse": 10_000, "infer": 10_000}
    assert process.mishaps == (0, 0, 0)


def test_a_thread_that_loses_its_ring_at_its_first_marker_is_unharmed(machine):
    daemon = machine.start_daemon(mode="sampled")
    program = start_attached(machine, "scenarios", "retired-at-once")
    with daemon.frozen():
        program.go_on()
        program.expect("survived")
    program.finish()
    process = machine.report(program)
    assert process["calls"] + process["lost_calls"] == 3


def test_pooled_rings_are_freed_when_their_threads_go_over_to_exact_mode(machine):
    machine.start_daemon(mode="sampled")
    program = machine.start("scenarios", "callers", 20)
    program.expect("marking")
    fds = Path(f"/proc/{program.pid}/fd").iterdir()
    (pool,) = (fd for fd in fds if "opstat-pool" in os.readlink(fd))
    assert 512 * pool.stat().st_blocks >= 20 * 32 * 1024
    machine.start("opstat", "watch", "--pid", program.pid, "--mode=exact", "-e", "minor-faults")
    wait_until(lambda: 512 * pool.stat().st_blocks <= 20 * os.sysconf("SC_PAGESIZE"))
    program.go_on()
    calls = int(program.stdout.readline())
    process = machine.report(program)
    assert process["calls"] + process["lost_calls"] == calls


def test_descriptors_grow_with_threads_and_not_with_cpus(machine):
    daemon = start_daemon(machine, 256, "-e", "task-clock,page-faults,minor-faults", mode="sampled")
    before = descriptors_of(daemon)
    program = start_attached(machine, "scenarios", "burst", 200)
    program.go_on()
    program.expect("marked")
    wait_until(lambda: descriptors_of(daemon) > before + 5 * 200)
    assert machine.report(program)["mode"] == "sampled"
    assert descriptors_of(daemon) < before + 8 * 200
    program.finish()
    wait_until(lambda: descriptors_of(daemon) < before + 20)


@pytest.mark.parametrize("contained", [False, True], ids=["on the host", "in a container"])
@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_a_thread_for_each_request_has_its_faults_on_a_large_machine(machine, mode, contained):
    start_daemon(machine, 256, mode=mode)
    container = ("unshare", "--pid", "--fork") if contained else ()
    program = start_attached(machine, *container, "scenarios", "requests", 1000)
    program.go_on()
    program.expect("served")
    (pid,) = machine.listed()
    process = machine.report(type("Contained", (), {"pid": pid}))
    assert process.mishaps == (0, 0, 0)
    for op, faults in (("parse", 10), ("infer", 30)):
        own, _, workers = process.count(op)
        assert own - workers == pytest.approx(1000 * faults, rel=0 if mode == "exact" else 0.05)
        assert process.ops[op]["counters"]["task-clock"]["self"] > 0


def test_threads_that_live_inside_one_op_have_exact_faults_on_a_large_machine(machine):
    start_daemon(machine, 256)
    process = machine.run("brief-workers", 3, 300)
    faults = process.ops["op"]["counters"]["page-faults"]
    assert "partial_calls" not in faults
    # The C library's own first steps in a thread may fault too.
    assert 6000 <= faults["workers"] < 6000 + 30
    assert process["unattributed"]["page-faults"] < 30


def test_faults_of_threads_that_the_daemon_missed_are_marked_and_unattributed(machine):
    daemon = start_daemon(machine, 256)
    program = machine.start("scenarios", "brief-workers", 10, 0)
    wait_until(lambda: machine.listed().get(program.pid, {}).get("calls"))
    with daemon.frozen():
        program.finish()
    process = machine.report(program)
    faults = process.ops["op"]["counters"].get("page-faults", {"self": 0, "partial_calls": 10})
    assert faults["partial_calls"] > 0
    assert faults["self"] + process["unattributed"]["page-faults"] >= 20_000


def test_a_pool_and_the_children_of_a_run_are_counted_on_a_large_machine(machine):
    start_daemon(machine, 256)
    script = "scenarios brief-workers 1 300; sh -c 'scenarios nested; true'; /bin/true; true"
    processes = machine.run_all("sh", "-c", script)
    marking = [process for process in processes if process.calls]
    assert [process.calls for process in marking] == [
        {"first": 1, "op": 1},
        {"outer": 10, "inner": 10},
    ]
    assert marking[1].count("inner") == (2500, 2500, 0)
    assert any("a child process is counted only from" in note for note in processes[0]["notes"])


def test_a_pool_that_ran_before_the_daemon_is_counted_on_a_large_machine(machine):
    program = machine.start("scenarios", "early-pool")
    program.expect("the pool has run")
    start_daemon(machine, 256)
    time.sleep(1.1)
    program.finish()
    assert machine.report(program).count("parallel") == (4000, 4000, 4000)


def test_a_running_process_of_many_threads_is_attached_in_steps(machine):
    daemon = start_daemon(machine, 256, "-e", "task-clock,page-faults")
    program = machine.start("scenarios", "sleepers", 300)
    program.expect("asleep")
    before = descriptors_of(daemon)
    watch = machine.start("opstat", "watch", "--pid", program.pid, "--format=json")
    watch.expect("")
    wait_until(lambda: descriptors_of(daemon) > before + 4 * 300)
    machine.report(program)
    program.go_on()
    program.expect("done")
    process = machine.report(program)
    assert process["total"]["page-faults"] == pytest.approx(3000, abs=30)
    sleepers = [thread for thread in process["threads"] if "sleeper" in thread["name"]]
    assert len(sleepers) == 300
    assert all(thread["counters"]["page-faults"]["self"] >= 10 for thread in sleepers)


def test_a_viewer_can_change_the_events_on_a_large_machine(machine):
    start_daemon(machine, 256, "-e", "task-clock")
    server = machine.start_server()
    watch = machine.start(
        "opstat", "watch", "-e", "page-faults", "--pid", server.pid, "--format=csv"
    )
    watch.expect("")
    server.serve(5)
    while "request" not in (line := watch.stdout.readline()):
        assert line
    assert ",500," in line


@pytest.mark.bulk
def test_many_shapes_lose_no_call_and_keep_their_rows(machine):
    machine.start_daemon(before=FAVOURED)
    program = machine.start("scenarios", "shapes", 500, 128, 128, 10_000)
    program.expect("warm")
    program.finish()
    report = machine.call("opstat", "report", "--format=csv", "--by=shape", "--stage=all").stdout
    rows = [line for line in report.splitlines() if "f32[" in line]
    assert len(rows) == 500 * 128
    assert machine.listed()[program.pid]["calls"] == 2 * 500 * 128


def test_cpu_time_of_tiny_tasks_is_right_or_marked(machine):
    (process,) = machine.run_all(*FAVOURED, "scenarios", "tiny-tasks")
    cpu = process.ops["op"]["counters"]["task-clock"]
    assert cpu["self"] >= 0.98 * int(machine.output) or cpu["partial_calls"] == 10


@pytest.mark.bulk
def test_one_users_rows_are_bounded_and_cost_another_nothing(machine):
    daemon = machine.start_daemon(config="limits.rows = 20000", before=FAVOURED)
    other = machine.start("scenarios", "bystander", daemon.pid, **as_user(NOBODY))
    other.expect("ready")
    program = machine.start("scenarios", "many-rows")
    program.expect("done")
    assert "limit of rows = 20000" in " ".join(machine.call("opstat", "report").stdout.split())
    listed = machine.listed()[program.pid]
    assert listed["calls"] + listed["lost_calls"] == 2 * 2 * 180 * 180
    other.go_on()
    calls = int(other.stdout.readline().split()[0])
    time.sleep(0.1)
    process = machine.report(other)
    assert (process.calls["steady"], process["notes"]) == (calls, [])


def test_a_shortage_leaves_the_mode_sampled_and_ends_when_there_is_room(machine):
    user = as_user(NOBODY)
    machine.start_daemon(mode="sampled", config="limits.locked_memory_mb = 1")
    holders = []
    while not holders or "limit of locked_memory_mb" not in str(machine.report(holders[-1])):
        assert len(holders) <= 1024 // 8, "each takes at least two pages"
        holders.append(machine.start_server(**user))
        wait_until(lambda: holders[-1].pid in machine.listed())
    server = holders.pop()
    assert machine.report(server)["mode"] == "sampled"
    for holder in holders:
        holder.kill()

    def has_faults():
        server.serve(1)
        request = machine.report(server).ops.get("request", {"counters": {}})
        return request["counters"].get("page-faults", {}).get("self")

    wait_until(has_faults)
    assert machine.report(server)["mode"] == "sampled"
