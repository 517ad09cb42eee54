"""Counts against arithmetic, the threads' own counters, and perf stat."""

import time

import pytest

from tests.system.harness import ordinary_user, sum_of

# The first comes from the kernel's records, and the second from the group read at each marker.
BOTH_WAYS = pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
BEFORE_EXEC = 75  # perf's child has some 40 faults before perf counts it


@pytest.fixture(params=["this user", "an ordinary user"])
def user(request):
    return {} if request.param == "this user" else ordinary_user()


@BOTH_WAYS
def test_nested_ops(machine, event, user):
    process = machine.run("nested", options=["-e", event], **user)
    assert process.calls == {"outer": 10, "inner": 10}
    assert process.count("outer", event) == (1500, 4000, 0)
    assert process.count("inner", event) == (2500, 2500, 0)
    assert [path["path"] for path in process["paths"]] == [["outer"], ["outer", "inner"]]
    outer, inner = (process.ops[name]["time_ns"] for name in ("outer", "inner"))
    assert outer["total"] == outer["self"] + inner["total"]


@BOTH_WAYS
def test_recursion_is_counted_once(machine, event):
    process = machine.run("recursion", options=["-e", event])
    assert process.calls == {"recursive": 3}
    assert process.count("recursive", event) == (30, 30, 0)
    assert [path["counters"][event]["total"] for path in process["paths"]] == [30, 20, 10]


@pytest.mark.parametrize("clock", ["auto", "kernel"])
def test_back_to_back_ops_keep_their_own_faults(machine, clock):
    machine.start_daemon("--clock", clock)
    process = machine.run("alternating")
    assert process.count("one-fault") == (20_000, 20_000, 0)
    assert process.count("no-fault") == (0, 0, 0)


@BOTH_WAYS
def test_concurrent_threads_keep_their_own(machine, event, user):
    process = machine.run("concurrent", options=["-e", event], **user)
    assert process.count("left", event) == (1000, 1000, 0)
    assert process.count("right", event) == (3000, 3000, 0)


def test_unmarked_pool_works_for_the_open_op(machine, user):
    process = machine.run("pool", **user)
    assert process.count("parallel") == (4000, 4000, 4000)
    by_thread = [
        op["counters"]["page-faults"]["self"] for t in process["threads"] for op in t["ops"]
    ]
    assert sorted(by_thread) == [0, 1000, 1000, 1000, 1000]


def test_thread_scope_leaves_the_pool_out(machine):
    process = machine.run("pool", options=["--scope", "thread"])
    assert process.count("parallel") == (0, 0, 0)
    assert process["outside_ops"]["page-faults"] >= 4000


def test_pool_that_ran_before_the_daemon(machine, user):
    program = machine.start("scenarios", "early-pool", **user)
    program.expect("the pool has run")
    machine.start_daemon(**user)
    time.sleep(1.1)
    program.finish()
    process = machine.report(program, **user)
    assert process.calls == {"parallel": 1}
    assert process.count("parallel") == (4000, 4000, 4000)


@BOTH_WAYS
def test_helpers_of_concurrent_requests(machine, event):
    process = machine.run("helpers", options=["-e", event])
    assert process.calls == {"small": 1, "large": 1}
    assert process.count("small", event) == (400, 400, 400)
    assert process.count("large", event) == (3000, 3000, 3000)


def test_threads_that_live_inside_one_op(machine, user):
    assert machine.run("short-threads", **user).count("spawning") == (2000, 2000, 2000)


def test_stages_shapes_and_phases(machine):
    process = machine.run("iterations")
    stages = {stage["name"]: stage for stage in process["stages"]}

    def faults(rows, key="name"):
        return {row[key]: (row["calls"], row["counters"]["page-faults"]["self"]) for row in rows}

    assert faults(stages["load"]["ops"]) == {"load": (1, 500)}
    assert faults(stages["first"]["ops"]) == {"attention/qkv": (4, 200), "softmax": (3, 6)}
    assert faults(stages["steady"]["ops"]) == {"attention/qkv": (20, 100), "softmax": (15, 30)}
    assert (stages["steady"]["iterations"], stages["steady"]["outside_ops"]["page-faults"]) == (
        5,
        5,
    )
    shapes = [row for row in process["shapes"] if row["type"] == "MatMul"]
    assert faults(shapes, "shape") == {"f32[8,64]": (6, 300), "f32[1,64]": (18, 0)}
    assert faults(process["phases"]) == {
        "(no phase)": (1, 500),
        "prefill": (6, 300),
        "decode": (36, 36),
    }
    assert faults(process["types"]) == {"MatMul": (24, 300), "touch": (19, 536)}
    assert process.ops["attention/qkv"]["details"] == {"Transposed": "yes"}
    assert process.ops["attention/qkv"]["work"] == {"flops": 0, "bytes": 300}


def test_cpu_time_is_that_of_the_threads_own_counters(machine, user):
    process = machine.run("cpu-time", **user)
    lines = [line.split() for line in machine.output.splitlines()]
    own = {name: int(ns) for name, ns, _ in lines}
    switches = {name: int(count) for name, _, count in lines}
    counted = {name: process.count(name, "task-clock")[0] for name in own}
    # The counter starts before the kernel's record of a switch in, and stops after that of a switch
    # out. An op that only switches shows how much time that hides on this machine, at this moment.
    hidden_ns = (own.pop("switching") - counted["switching"]) / switches["switching"]
    print(f"a switch hides {hidden_ns:.0f} ns")
    assert len(own) == 4
    for name, ns in own.items():
        print(f"{name}: {counted[name] / ns:.4f}, with {switches[name]} switches")
        assert 0.99 * ns - switches[name] * hidden_ns <= counted[name] <= 1.01 * ns
    assert process.ops["sleeping"]["time_ns"]["min"] >= 15_000_000


def beside_perf_stat(machine, *scenario, **more):
    """The scenario's process, and perf's counts of its faults and its CPU time in the same run."""
    perf = ["perf", "stat", "-x,", "-o", "perf.csv", "-e", "page-faults:u,task-clock"]
    processes = machine.run_all(*perf, "scenarios", *scenario, **more)
    (process,) = (each for each in processes if each["has_markers"])
    lines = (machine.folder / "perf.csv").read_text().splitlines()
    faults, cpu = (line.split(",") for line in lines if line[:1].isdigit())
    cpu_ns = float(cpu[0]) * (1e6 if cpu[1] == "msec" else 1)
    print(process["total"], faults[0], cpu_ns)
    return process, int(faults[0]), cpu_ns


def test_totals_are_those_of_perf_stat(machine):
    process, faults, cpu_ns = beside_perf_stat(machine, "mixed")
    assert process["total"]["page-faults"] == pytest.approx(faults, rel=0.001)
    assert process["total"]["task-clock"] == pytest.approx(cpu_ns, rel=0.01)


@pytest.mark.parametrize(
    "scenario",
    ["nested", "concurrent", "pool", "helpers", "short-threads", "iterations", "team", "hindsight"],
)
def test_ops_and_the_rest_have_each_fault_of_perf_stat_once(machine, scenario):
    """A total is the sum of its parts, so only another counter shows a fault lost or doubled."""
    process, faults, _ = beside_perf_stat(machine, scenario)
    placed = sum_of(process["ops"], "page-faults") + process["outside_ops"]["page-faults"]
    assert 0 <= placed + process["unattributed"]["page-faults"] - faults <= BEFORE_EXEC


def test_resnet_example_has_the_published_size(machine):
    (process,) = machine.run_all("resnet", 3)
    convolutions = [op for op in process["ops"] if op["type"] == "conv2d"]
    assert [op["calls"] for op in convolutions] == [3] * 20
    assert process.ops["conv1"]["work"]["flops"] == 2 * 64 * 112 * 112 * 3 * 7 * 7
    assert sum(op["work"]["flops"] for op in convolutions) == pytest.approx(2 * 1.814e9, rel=0.001)
    assert process.ops["layer2.0.conv1"]["details"]["Stride"] == "2x2"
    assert machine.output == machine.call("resnet", 3).stdout
