"""The distribution's thread pools: waiting from samples in their spin loops, and TBB's tasks."""

import subprocess

import pytest

from tests.runtimes.stock import PROGRAMS
from tests.system.harness import SOURCE


@pytest.fixture(scope="module")
def pools(installed):
    includes = [f"-I{SOURCE}/include", "-I/usr/include/eigen3"]
    command = [
        "g++",
        "-O2",
        "-fopenmp",
        *includes,
        PROGRAMS / "pools.cpp",
        "-ltbb",
        "-lpthreadpool",
    ]
    subprocess.run([*command, "-o", installed / "test-bin/pools"], check=True)
    return "pools"


@pytest.mark.parametrize("pool", ["openmp", "tbb", "pthreadpool", "eigen"])
def test_spinning_is_waiting_and_work_is_not(machine, pools, pool):
    options = ["--adapter=none", "--mode=sampled", "--by=symbol"]
    (process,) = machine.run_all(pools, pool, options=options)
    found = {}
    for op, work in zip(("even", "lopsided"), map(int, machine.output.split())):
        cpu = process.ops[op]["counters"]["task-clock"]
        print(op, work, cpu)
        assert cpu["waiting"] - 2 * cpu["waiting_error"] <= cpu["self"] - 0.8 * work
        found[op] = cpu["waiting"] / (cpu["self"] - work)
    # The kernel has no samples. TBB spends about half of it there, yielding, and Eigen a third or
    # more, going to sleep and being woken.
    assert found["lopsided"] > {"tbb": 0.2, "eigen": 0.3}.get(pool, 0.5)


@pytest.mark.parametrize(("flags", "second"), [([], "graph"), (["-DPIPELINE"], "pipeline")])
def test_each_of_tbbs_tasks_counts_for_its_own_op(machine, flags, second):
    source = PROGRAMS / "tbb_tasks.cpp"
    machine.call("g++", "-std=c++20", f"-I{SOURCE}/include", *flags, source, "-ltbb", "-o", "tasks")
    (process,) = machine.run_all("./tasks")
    assert process.mishaps == (0, 0, 0)
    for op in ("loop", second):
        faults = process.ops[op]["counters"]["page-faults"]
        assert 10_000 <= faults["self"] - faults["waiting"] < 10_500  # TBB's start faults too
