"""<opstat/tflite_micro.h> in the interpreter of the makers' wheel, against its own events.

The wheel has neither headers nor MicroProfiler, so the class is compiled against programs/stand_in.
"""

import collections
import csv
import json
import subprocess

import pytest

from tests.runtimes.stock import PROGRAMS, ROOT, answer, marking
from tests.system.harness import SOURCE

NODES = ["CONV_2D_0", "RELU_1", "CONV_2D_2", "ADD_3", "FULLY_CONNECTED_4", "SOFTMAX_5"]


def compile_profilers(target, *flags):
    command = ["g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-fno-exceptions", "-fno-rtti"]
    command += ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wold-style-cast", "-Werror"]
    command += [f"-I{SOURCE}/include", f"-I{PROGRAMS}/stand_in", PROGRAMS / "micro_profilers.cpp"]
    subprocess.run([*command, "-o", target, *flags], check=True)
    return ROOT / "wheels/bin/python", "-B", PROGRAMS / "micro.py", target


@pytest.fixture(scope="module")
def micro(tmp_path_factory):
    return compile_profilers(tmp_path_factory.mktemp("micro") / "profilers.so")


def checked(machine, micro, how, *work):
    """Also returns what the interpreter does without opstat."""
    plain = answer(machine, *micro, "listing", *work)
    process = marking(machine, *micro, how, *work)
    assert json.loads(machine.output)["outputs"] == plain["outputs"]
    types = collections.Counter()
    for op in process["ops"]:
        types[op["type"]] += op["calls"]
    del types[""]
    assert types == collections.Counter(tag for invoke in plain["events"] for tag in invoke)
    return process, plain


def test_nodes_are_the_interpreters_and_two_models_are_two_rows(machine, micro):
    process, plain = checked(machine, micro, "opstat", 4, "classifier", "wide")
    assert [sum(output) for output in plain["outputs"]] == pytest.approx([1] * 8)
    assert process.calls == {prefix + node: 4 for prefix in ("", "model#2/") for node in NODES}
    assert [process.stage(stage)["iterations"] for stage in ("first", "steady")] == [2, 6]
    assert "TFLite Micro" in process["runtimes"]


def test_subgraphs_nest_and_the_program_may_have_events_too(machine, micro):
    process, _ = checked(machine, micro, "around", 3, "loop")
    once = {"Invoke": 1, "ADD_0": 1, "WHILE_1": 1, "WHILE_1/LESS": 4, "WHILE_1/ADD": 6, "ADD_2": 1}
    assert process.calls == {name: 3 * calls for name, calls in once.items()}
    assert process.stage("steady")["iterations"] == 2
    time = {name: op["time_ns"] for name, op in process.ops.items()}
    inner = time["WHILE_1/LESS"]["total"] + time["WHILE_1/ADD"]["total"]
    assert time["WHILE_1"]["total"] == time["WHILE_1"]["self"] + inner


# Nothing shows that the last Invoke has stopped early, unless the program says so.
@pytest.mark.parametrize(("how", "invokes"), [("opstat", 6), ("ending", 5)])
def test_invoke_that_stops_early_is_one_inference(machine, micro, how, invokes):
    process, plain = checked(machine, micro, how, invokes, "stream")
    assert [output is None for output in plain["outputs"]] == ([True, False] * 3)[:invokes]
    assert process.calls == {
        "QUANTIZE_0": invokes,
        "CIRCULAR_BUFFER_1": invokes,
        "DEQUANTIZE_2": invokes // 2,
    }
    assert process.stage("steady")["iterations"] == invokes - 1


def test_csv_has_the_events_of_one_invoke(machine, micro):
    events = answer(machine, *micro, "listing", 3, "loop")["events"][1]
    run = ("opstat", "run", "--warmup=1", "--iterations=1", "-o", "run.opstat", "--report=report")
    machine.call(*run, "--format=tflm-csv", "--", *micro, "opstat", 3, "loop")
    header, *rows = csv.reader((machine.folder / "report").read_text().splitlines())
    assert header == ["Event", "Tag", "Ticks"]
    assert [(int(number), tag) for number, tag, _ in rows] == list(enumerate(events))

    ticks = collections.Counter()
    for _, tag, each in rows:
        ticks[tag] += int(each)
    text = machine.call("opstat", "report", "run.opstat", "--format=tflm-tags").stdout
    assert [(tag, int(each)) for tag, each in list(csv.reader(text.splitlines()))[1:]] == [
        *ticks.items(),
        ("total number of ticks", ticks.total()),
    ]


def test_compiles_out(machine):
    disabled = compile_profilers(machine.folder / "disabled.so", "-DOPSTAT_DISABLE")
    assert b"markers.sock" not in disabled[-1].read_bytes()
    processes = machine.run_all(*disabled, "ending", 1, "classifier")
    assert sum(json.loads(machine.output)["outputs"][0]) == pytest.approx(1)
    assert not any(process["calls"] for process in processes)
