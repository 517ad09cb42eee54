"""What is built with ITT: Intel's OpenVINO wheel and oneDNN, against their own profilers."""

import collections
import json

import pytest

from tests.runtimes.stock import (
    MINILM,
    PROGRAMS,
    ROOT,
    answer,
    beside_another_library,
    marking,
    named_share,
)

OPENVINO = [ROOT / "wheels/bin/python", PROGRAMS / "minilm.py", MINILM, 10, "--openvino"]


def primitives_in(verbose):
    """From lines such as onednn_verbose,v1,primitive,exec,cpu,convolution,..."""
    lines = [
        line.split(",exec,cpu,")[1].split(",")
        for line in verbose.splitlines()
        if ",exec,cpu," in line
    ]
    return collections.Counter(line[0] for line in lines)


def test_openvinos_nodes_are_its_profilers(machine):
    own = answer(machine, *OPENVINO, "--profile")
    beside_another_library(machine)
    process = marking(machine, *OPENVINO)
    assert json.loads(machine.output)["output"] == own["output"]
    # Its profile has finer types, and leaves out the nodes that take under a microsecond.
    executed = {name.rsplit(" ", 1)[0]: calls for name, calls in own["ops"].items()}
    # It covers inferences alone. On a CPU with bf16, other nodes convert the weights first.
    nodes = collections.Counter()
    brief = {op["name"] for op in process.stage("steady")["ops"] if op["time_ns"]["min"] < 1500}
    for op in process.stage("first")["ops"] + process.stage("steady")["ops"]:
        may_lack = op["type"] in ("Reshape", "ShapeOf") or op["name"] in brief
        if op["role"] == "layer" and (op["name"] in executed or not may_lack):
            nodes[op["name"]] += op["calls"]
    print(f"{len(nodes)} nodes")
    assert nodes == executed
    assert process.stage("steady")["iterations"] == 9
    # OpenVINO takes 0.4 ms between its nodes, which is up to a tenth of an inference in bf16.
    assert named_share(process) >= 0.85


def test_openvinos_nodes_take_the_time_that_its_profiler_gives_in_the_same_run(machine):
    process = marking(machine, *OPENVINO[:3], 100, "--openvino", "--profile")
    ops = process.stage("first")["ops"] + process.stage("steady")["ops"]
    ours = sum(op["time_ns"]["total"] for op in ops if op["role"] == "layer")
    own = json.loads(machine.output)["nodes_ns"]
    print(f"The nodes take {ours / own:.3f} of the profiler's time")
    assert ours == pytest.approx(own, rel=0.05)


@pytest.mark.parametrize(
    "command",
    [
        ["resnet", 3],
        [ROOT / "pytorch/bin/python", PROGRAMS / "torch_models.py", "resnet", 3],
    ],
    ids=["debians", "conda-forges"],
)
def test_onednns_primitives_are_those_of_its_verbose_mode(machine, command):
    machine.env["ONEDNN_VERBOSE"] = "1"
    process = marking(machine, *command, options=["--adapter=itt"])
    primitives = {
        op["name"]: op["calls"]
        for op in process["ops"]
        if op["role"] == "kernel" and op["type"] != "create"
    }
    assert primitives == primitives_in(machine.output)
    assert process.count("convolution", "task-clock")[2] > 0
    if command[0] != "resnet":  # older versions do not describe a primitive
        assert process.ops["convolution"]["work"]["flops"] * 20 == pytest.approx(
            2 * 1.814e9, rel=0.001
        )


def test_onednns_primitives_state_their_work(machine):
    program = """if True:
        import torch
        image, onednn = torch.ones(2, 16, 20, 20).to_mkldnn(), torch.ops.onednn
        torch.max_pool2d(image, 2), image.relu(), image.softmax(1), image + image
        torch.batch_norm(image, *[torch.ones(16)] * 4, False, 0.1, 1e-5, False)
        weights = onednn.qlinear_prepack(torch.ones(96, 128, dtype=torch.int8), [64, 128])
        scales = torch.ones(96), torch.zeros(96, dtype=torch.int64)
        given = torch.ones(64, 128, dtype=torch.uint8)
        rest = None, 1.0, 0, torch.float32, "none", [], ""
        onednn.qlinear_pointwise(given, 1.0, 0, weights, *scales, *rest)"""
    process = marking(
        machine, ROOT / "pytorch/bin/python", "-c", program, options=["--adapter=itt,pytorch"]
    )
    work = {name: op.get("work") for name, op in process.ops.items()}
    image = 4 * 2 * 16 * 20 * 20
    sizes = {"pooling": 1.25, "eltwise": 1, "softmax": 1, "batch_normalization": 1, "sum": 2}
    assert {name: work[name]["bytes"] / image for name in sizes} == sizes
    assert work["matmul"]["bytes"] == 64 * 128 + 128 * 96 + 4 * 64 * 96
    for name in ("matmul", "onednn::qlinear_pointwise"):
        assert (work[name]["flops"], work[name]["types"]) == (2 * 64 * 128 * 96, ["int8"])
    assert work["reorder"]["bytes"] > 0


def test_forked_worker(machine):
    program = """if True:
        import os, torch
        torch.set_num_threads(1)
        convolve = lambda: torch.conv2d(torch.ones(2, 16, 64, 64), torch.ones(16, 16, 3, 3))
        convolve()
        if os.fork() == 0:
            convolve(), convolve()
            os._exit(0)
        os.wait()"""
    processes = machine.run_all(
        ROOT / "pytorch/bin/python", "-c", program, options=["--adapter=itt"]
    )
    assert [each.calls["convolution"] for each in processes if each["calls"]] == [1, 2]
