"""The profiler of <opstat/tflite.h> in the LiteRT wheel, against the interpreter's graph."""

import collections
import json

import pytest

from tests.runtimes.stock import PROGRAMS, ROOT, answer, marking

LITE = (ROOT / "wheels/bin/python", "-B", PROGRAMS / "lite.py")
SET_UP = ("AllocateTensors", "ModifyGraphWithDelegate")


def checked(machine, *words, **more):
    """Also returns the first model's nodes."""
    plain = answer(machine, *LITE, *words)
    process = marking(machine, *LITE, *words, **more)
    assert json.loads(machine.output) == plain
    return process, plain[0]["nodes"]


def steady_ops(process):
    return {op["name"]: op for op in process.stage("steady")["ops"]}


def test_nodes_are_the_graphs(machine):
    process, nodes = checked(machine, "builtin", 2, 4, "split", "classifier")
    ops = steady_ops(process)
    first = {name: op for name, op in ops.items() if not name.startswith("model#2/")}
    assert {name: op["type"] for name, op in first.items()} == dict(nodes)
    assert len(ops) - len(first) == 6
    assert {process.calls[name] for name in ops} == {4}
    assert [process.stage(stage)["iterations"] for stage in ("first", "steady")] == [2, 6]
    assert "AllocateTensors" in [op["name"] for op in process.stage("load")["ops"]]


@pytest.mark.parametrize("threads", [1, 2])
def test_xnnpacks_ops_are_estimated(machine, threads):
    machine.env["OPENBLAS_NUM_THREADS"] = "1"  # or NumPy's threads still spin, and count as workers
    process, nodes = checked(machine, "xnnpack", threads, 6, "split", options=["-o", "run.opstat"])
    ops = steady_ops(process)
    assert process.stage("steady")["iterations"] == 5
    assert {process.calls[name] for name in ops} == {6}
    in_graph = collections.Counter(kind for _, kind in nodes)
    kinds = collections.Counter(op["type"].split(" (")[0] for op in ops.values())
    assert kinds["TfLiteXNNPackDelegate"] == in_graph["DELEGATE"] == 2
    assert kinds["Convolution"] == in_graph["CONV_2D"] == 3
    assert kinds["LOCAL_RESPONSE_NORMALIZATION"] == 1

    for name, op in ops.items():
        method = "estimated" if "/" in name else "exact"
        assert (op["counters"]["task-clock"]["method"], op["role"] == "estimated") == (
            method,
            "/" in name,
        )
    small, large = (
        op["counters"]["task-clock"]
        for name, op in sorted(ops.items())
        if name.startswith("Delegate/Convolution")
    )
    assert large["self"] > 4 * small["self"]  # it has 21 times the FLOPs
    delegate = ops["Delegate"]["counters"]["task-clock"]
    assert delegate["self"] < delegate["total"] / 4
    assert (large["workers"] > 0) == (threads > 1)

    assert "~ is estimated" in machine.call("opstat", "report", "run.opstat").stdout
    tools = machine.call("opstat", "report", "run.opstat", "--format=tflite").stdout
    assert "task-clock (estimated)" in tools
    assert "ModifyGraphWithDelegate" in tools.split("Regular")[0]


def test_subgraphs_nest(machine):
    process, nodes = checked(machine, "builtin", 1, 2, "loop")
    inner = {"subgraph 1/LESS:0": 8, "subgraph 2/ADD:0": 6, "subgraph 2/ADD:1": 6}
    calls = {name: calls for name, calls in process.calls.items() if name not in SET_UP}
    assert calls == {name: 2 for name, _ in nodes} | inner
    assert [nodes[1][0], "subgraph 2/ADD:1"] in [row["path"] for row in process["paths"]]
    assert process.stage("steady")["iterations"] == 1


def test_two_widths_of_one_architecture_have_their_own_rows(machine):
    process, nodes = checked(machine, "builtin", 1, 3, "classifier", "wide", "classifier")
    for name, _ in nodes:
        assert (process.calls[name], process.calls[f"model#2/{name}"]) == (6, 3)
