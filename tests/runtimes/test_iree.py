"""IREE's tools from the makers' wheels, against what its iree-profile reads in the same profile."""

import collections
import json
import subprocess

import pytest

from tests.runtimes.stock import PROGRAMS, ROOT, marking

TOOLS = ROOT / "wheels/bin"
INPUTS = ("--input=384x128xf32=0.01", "--input=128x384xf32=0.02", "--input=128x64xf32=3")


def compile_module(target, *flags):
    command = [TOOLS / "iree-compile", PROGRAMS / "attention.mlir", "-o", target, *flags]
    command += ["--iree-hal-target-device=local", "--iree-llvmcpu-target-cpu=generic"]
    subprocess.run([*command, "--iree-hal-local-target-device-backends=llvm-cpu"], check=True)
    return f"--module={target}", "--function=main", *INPUTS


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_module(tmp_path_factory.mktemp("iree") / "attention.vmfb")


def benchmark(module, device, runs):
    repeats = f"--benchmark_min_time={runs}x"
    return TOOLS / "iree-benchmark-module", *module, f"--device={device}", repeats


@pytest.mark.parametrize("device", ["local-task", "local-sync"])
def test_dispatches_are_the_profiles(machine, module, device):
    own = ("--device_profiling_mode=host-execution", "--device_profiling_output=own.ireeprof")
    process = marking(machine, *benchmark(module, device, 20), *own)
    export = (TOOLS / "iree-profile", "export", "--format=ireeperf-jsonl", "--output=-")
    ns = collections.defaultdict(list)
    for record in map(json.loads, machine.call(*export, "own.ireeprof").stdout.splitlines()):
        if record["record_type"] == "host_execution_event" and record["op"] == "dispatch":
            ns[record["key"]].append(record["duration_ns"])
    assert process.calls == {name: len(each) for name, each in ns.items()}
    assert [op["type"] for op in process["ops"]].count("matmul") == 3
    assert process.stage("steady")["iterations"] == 19
    assert (process["mode"], process["runtimes"]) == ("sampled", ["IREE"])

    for name, op in process.ops.items():
        cpu = op["counters"]["task-clock"]
        if op["role"] == "estimated":
            assert (device, cpu["method"]) == ("local-task", "estimated")
        else:
            assert op["time_ns"]["total"] == pytest.approx(sum(ns[name]), rel=0.001)
        assert (cpu["workers"] > cpu["self"] / 2) == (device == "local-task")
    steady = process.stage("steady")
    in_ops = sum(op["counters"]["task-clock"]["self"] for op in steady["ops"])
    # Both references can be high: the total has the caller's spinning as it waits for the pool, and
    # the profile has the time that a busy machine takes from them.
    assert in_ops > 0.7 * min(steady["total"]["task-clock"], 19 * sum(map(min, ns.values())))
    assert steady["unattributed"]["task-clock"] < 0.05 * in_ops


def test_needs_no_flag_and_the_output_is_unchanged(machine, module):
    command = (TOOLS / "iree-run-module", *module, "--device=local-task")
    process = marking(machine, *command)
    assert machine.output == machine.call(*command).stdout
    assert "384x64xf32=[3.84" in machine.output  # 128 * 0.01 * 3
    assert list(process.calls.values()) == [1] * 4


def test_tool_that_cannot_be_profiled_runs_on(machine, module):
    command = (TOOLS / "iree-run-module", *module, "--device=local-task")
    done = machine.call("opstat", "run", *command, "--print_device_statistics=true")
    assert "IREE's dispatches are not marked" in done.stderr
    assert "384x64xf32=[3.84" in done.stdout


def test_symbols_instructions_and_a_comparison(machine, module):
    shared = compile_module(machine.folder / "shared.vmfb", "--iree-llvmcpu-link-embedded=false")
    machine.call("opstat", "run", "-o", "run.opstat", *benchmark(shared, "local-sync", 40))
    for by in ("symbol", "address"):
        options = (f"--by={by}", "--format=csv", "--op=main_dispatch_0_matmul_384x384x128_f32")
        hottest = machine.call("opstat", "report", "run.opstat", *options).stdout.splitlines()[1]
        assert hottest.count("main_dispatch_0_matmul_384x384x128_f32") == 2

    commands = (" ".join(map(str, benchmark(each, "local-sync", 3))) for each in (module, shared))
    assert (
        "_softmax_"
        in machine.call("opstat", "compare", "--runs=2", "--format=csv", *commands).stdout
    )
