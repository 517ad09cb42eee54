"""Under a seccomp filter that refuses perf_event_open, as a container's does."""

import errno
import time

import pytest

from tests.system.harness import (
    FAVOURED,
    NOBODY,
    as_user,
    check_teams,
    ordinary_user,
    processes_in,
    sum_of,
    wait_until,
)
from tests.system.test_explain import HIGH, LOW, keep_roofs, steady_rows
from tests.system.test_trust import python_with_mode

REFUSED = ("refusing", errno.EPERM)


def counter(process, op, event="page-faults"):
    return process.ops[op]["counters"][event]


@pytest.mark.parametrize(
    ("scenario", "faults"),
    [
        ("nested", {"outer": (1500, 4000, 0), "inner": (2500, 2500, 0)}),
        ("alternating", {"one-fault": (20_000, 20_000, 0), "no-fault": (0, 0, 0)}),
        ("concurrent", {"left": (1000, 1000, 0), "right": (3000, 3000, 0)}),
        ("helpers", {"small": (400, 400, 400), "large": (3000, 3000, 3000)}),
        ("pool", {"parallel": (4000, 4000, 4000)}),
        ("short-threads", {"spawning": (2000, 2000, 2000)}),
        ("after-older-header", {"before": (100, 100, 0), "after": (200, 200, 0)}),
    ],
)
def test_known_faults_are_exact(machine, scenario, faults):
    process = machine.run(scenario, before=(*FAVOURED, *REFUSED))
    assert {op: process.count(op) for op in faults} == faults
    assert process.mishaps == (0, 0, 0)


def test_an_ordinary_user_gets_stages_and_a_pool_left_out_by_scope(machine):
    process = machine.run("iterations", before=REFUSED, **ordinary_user())
    faults = [
        sum_of(process.stage(name)["ops"], "page-faults") for name in ("load", "first", "steady")
    ]
    assert faults == [500, 206, 130]
    assert process["unattributed"]["page-faults"] == 0
    process = machine.run("pool", before=REFUSED, options=["--scope", "thread"])
    assert process.count("parallel") == (0, 0, 0)
    assert process["outside_ops"]["page-faults"] >= 4000


@pytest.mark.parametrize("scenario", ["team", "layers", "recursion", "fork", "exec"])
def test_calls_and_faults_are_those_from_the_kernels_records(machine, scenario):
    def ops(*before):
        processes = machine.run_all("scenarios", scenario, before=before)
        return [{op: (each.calls[op], each.count(op)) for op in each.ops} for each in processes]

    assert ops(*REFUSED) == ops()


def test_spans_have_no_counts_and_the_call_around_them_has_theirs(machine):
    process = machine.run("hindsight", before=REFUSED)
    assert process.calls == {"delegate": 3, "short": 3, "long": 3}
    assert process.ops["short"]["counters"] == process.ops["long"]["counters"] == {}
    assert 300 <= process.count("delegate")[1] < 305


def test_openmp_teams_keep_their_faults(machine):
    (process,) = machine.run_all("teams", before=REFUSED)
    check_teams(process, machine.output)


def test_a_call_is_partial_if_it_cannot_be_told_whose_faults_it_had(machine):
    process = machine.run("pool-beside-marker", before=REFUSED)
    assert process.count("parallel") == (7, 7, 0)
    assert counter(process, "parallel")["partial_calls"] == 1
    assert process["unattributed"]["page-faults"] >= 4000


@pytest.mark.parametrize("kind", [0, 1, 2], ids=["unmarked", "marked", "beside another"])
def test_cpu_time_is_that_of_the_threads_clocks_with_a_spinning_pool(machine, kind):
    machine.start_daemon(before=REFUSED)
    program = machine.start(*FAVOURED, "scenarios", "clocks", kind)
    program.expect("warm")
    time.sleep(0.3)  # in which the daemon finds the pool
    program.go_on()
    own = {op: [*map(int, program.expect("took")[1:])] for op in ("short", "long", "serial")}
    program.finish()
    process = machine.report(program)
    for op, (inside, around) in own.items():
        counted = process.count(op, "task-clock")[0]
        print(f"{op}: {counted / inside:.4f} of the clocks inside, {counted / around:.4f} around")
        assert 0.95 * inside <= counted <= max(1.05 * inside, around)
    assert process.count("long", "task-clock")[2] > 0.95 * 40 * 3e6


def test_totals_are_the_kernels_and_children_are_followed(machine):
    script = "scenarios mixed; times"
    shell, child = machine.run_all("bash", "-c", script, before=REFUSED)
    assert (shell["has_markers"], child.calls) == (False, {"mixed": 25})
    seconds = sum(float(each[2:-1]) for each in machine.output.split()[-2:])
    assert child["total"]["task-clock"] == pytest.approx(seconds * 1e9, rel=0.05)
    assert 75_000 <= child.count("mixed")[0] < 75_100

    busy = "import time\nwhile time.process_time() < 0.4: pass"
    _, child = machine.run_all("sh", "-c", f"/usr/bin/python3 -c '{busy}'; true", before=REFUSED)
    assert 0 < child["total"]["task-clock"] < 0.45e9
    assert child["total_partial"] or child["total"]["task-clock"] >= 0.4e9
    (alone,) = machine.run_all("/usr/bin/python3", "-c", busy, before=REFUSED)
    assert alone["total"]["task-clock"] == pytest.approx(0.4e9, rel=0.05)


def test_a_set_uid_child_that_lives_on_is_listed_once(machine):
    """Only the service has the filter, under which no program can change its user."""
    user = as_user(NOBODY)
    machine.start_daemon(before=REFUSED)
    # The daemon remembers a process for a second after its counting has ended.
    command = (python_with_mode(machine, 0o4755), "-c", "import time; time.sleep(1.6)")
    _, child = machine.run_all("sh", "-c", '"$@"; true', "-", *command, **user)
    assert any("set-uid" in note for note in child["notes"])


def test_a_private_daemon_records_a_running_process(machine):
    server = machine.start_server(*REFUSED)
    server.serve(3)
    record = ("opstat", "record", "--pid", server.pid, "--private", "-o", "a.opstat")
    recorder = machine.start(*REFUSED, *record)
    (sockets,) = wait_until(lambda: list(machine.folder.glob("opstat/*/markers.sock")))
    machine.sockets.symlink_to(sockets.parent)  # which is where the program looks

    def is_counted():
        server.serve(1)
        return machine.listed().get(server.pid, {}).get("calls")

    wait_until(is_counted)
    server.serve(5)
    server.finish()
    assert recorder.wait(machine.patience) == 0
    (process,) = processes_in(machine.call("opstat", "report", "a.opstat", "--format=json").stdout)
    assert sum_of(process["ops"], "page-faults") == 100 * max(process.calls.values()) >= 600


@pytest.mark.parametrize("roofs", [(LOW, LOW), (HIGH, HIGH)])
def test_explain_gives_the_same_bounds_and_floors(machine, roofs):
    keep_roofs(machine, *roofs)

    def limits(*before):
        command = ("opstat", "explain", "--format=json", "--report=-", "--")
        text = machine.call(*before, *command, "bounded", "arithmetic,l2,latency,tiny", 4).stdout
        rows = steady_rows(*processes_in(text)).items()
        return {
            name: [row["limit"].get(key) for key in ("bound", "level", "floor_ns")]
            for name, row in rows
        }

    assert limits(*FAVOURED, *REFUSED) == limits(*FAVOURED)


@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS])
def test_one_line_says_what_is_missing_and_the_flag(machine, code):
    def words_of(*options):
        run = ("refusing", code, "opstat", "run", "-e", "task-clock,minor-faults", *options)
        return " ".join(machine.call(*run, "--", "scenarios", "alternating").stderr.split())

    table = words_of()
    assert table.count("perf_event_open") == table.count("`--cap-add PERFMON`") == 1
    assert "Missing: minor-faults, hot code" in table
    # The program does little but call the markers.
    assert float(table.split("Counting cost ")[1].split("%")[0]) > 10
    assert "no samples without perf_event_open" in words_of("--by", "symbol")
