"""A stock PyTorch with trained models, against torch.profiler and the modules' own hooks."""

import collections
import json
import re

import pytest

from tests.runtimes.stock import (
    PROGRAMS,
    ROOT,
    TORCH,
    answer,
    beside_another_library,
    compile_against,
    marking,
    named_share,
    share_with_work,
    work_in,
)
from tests.system.harness import FAVOURED, SOURCE

MODELS = [TORCH, PROGRAMS / "torch_models.py"]
CASES = PROGRAMS / "torch_cases.py"
VERSIONS = pytest.mark.parametrize(
    "python", [TORCH, ROOT / "oldest-pytorch/bin/python"], ids=["pinned", "oldest"]
)


def calls_in_loop(process):
    calls = collections.Counter()
    for row in process["paths"]:
        if "the loop" in row["path"]:
            calls[row["name"]] += row["calls"]
    return calls


def layer(process, name, kind):
    (row,) = (
        row
        for row in process.stage("steady")["layers"]
        if (row["name"], row["type"]) == (name, kind)
    )
    return row


@pytest.mark.parametrize("model", ["resnet", "gpt"])
def test_ops_are_the_profilers_and_the_output_is_unchanged(machine, model):
    own = answer(machine, *MODELS, model, 8, "--profile", "--hooks", "--count")
    beside_another_library(machine)
    process = marking(machine, *MODELS, model, 8)
    assert json.loads(machine.output)["output"] == own["output"]

    calls = calls_in_loop(process)
    print(f"{len(own['ops'])} ops, {len(own['modules'])} modules, {calls.total()} calls")
    assert calls == own["ops"] | own["modules"]
    for name in {"aten::conv2d", "aten::addmm", "aten::mm"} & set(calls):
        assert process.ops[name]["work"]["flops"] == own["flops"][name] // calls[name]
    assert process.stage("steady")["iterations"] == 7
    assert named_share(process) >= 0.95
    assert sum(thread.get("marks", False) for thread in process["threads"]) >= 2

    # PyTorch's counter leaves out attention on a CPU.
    layers = process.stage("steady")["layers"]
    counted = [row for row in layers if row["type"] != "scaled_dot_product_attention"]
    assert work_in(counted, "flops") == 7 * own["counted"]
    assert share_with_work(process) >= 0.9
    # A step reads one of GPT-2's 1,024 positions. ResNet's norms also read their statistics.
    weights = own["parameter_bytes"] + 4 * (-1022 * 768 if model == "gpt" else 2 * 4800)
    assert work_in(layers, "weight_bytes") == 7 * weights

    if model == "gpt":
        row = layer(process, "transformer.h.0.attn", "scaled_dot_product_attention")
        assert row["shape"].startswith("f32[1,12,1,64] f32[1,12,6..12,64]")
        assert row["work"]["kv_cache_bytes"] == 2 * 4 * 768 * 9
    else:
        row = layer(process, "layer4.1.conv2", "conv2d")
        assert (row["shape"], row["details"]["stride"]) == ("f32[1,512,7,7]", "(1, 1)")
        assert row["work"] == {
            "flops": 2 * 512 * 512 * 9 * 49,
            "bytes": 4 * (2 * 512 * 49 + 512 * 512 * 9),
            "weight_bytes": 4 * 512 * 512 * 9,
            "kv_cache_bytes": 0,
            "activation_bytes": 4 * 2 * 512 * 49,
            "types": ["f32"],
        }


def test_default_table_has_resnets_twenty_convolutions(machine):
    machine.call("opstat", "run", "--report=table", *MODELS, "resnet", 10)
    title, _, *rows = (machine.folder / "table").read_text().splitlines()
    assert re.search(r"PyTorch 2\.\S+ +2 threads +exact +per inference, mean of 9", title)
    convolutions = {row.split()[0]: row.split()[3] for row in rows if " conv2d " in row}
    assert len(convolutions) == 20
    assert set(convolutions.values()) == {"1"}
    assert {"conv1", "layer4.1.conv2", "layer2.0.downsample.0"} < set(convolutions)
    assert "aten::" not in "".join(rows)


def test_two_models_that_run_once_each_are_not_averaged(machine):
    script = """import torch
for _ in range(2): torch.nn.Sequential(torch.nn.Linear(512, 512))(torch.ones(512, 512))"""
    table = " ".join(machine.call("opstat", "run", "--", TORCH, "-c", script).stderr.split())
    assert "mean of" not in table and "these figures sum all calls" in table


def test_exports_have_each_convolution_once_with_its_parameters(machine):
    machine.call("opstat", "run", "--iterations=3", "-o", "run.opstat", "--", *MODELS, "resnet", 3)
    exported = {
        each: machine.call("opstat", "report", "run.opstat", "--format", each).stdout
        for each in ("tflm-csv", "armnn")
    }
    assert (
        exported["tflm-csv"].count(",Conv2d,") == 20 and "convolution" not in exported["tflm-csv"]
    )
    conv = next(
        op for op in json.loads(exported["armnn"])["ArmNN"]["Graph"] if op["Type"] == "conv2d"
    )
    assert [
        conv[key] for key in ("Stride(X,Y)", "Padding(T,L,B,R)", "Dilation(X,Y)", "BiasEnabled")
    ] == ["(2,2)", "(3,3,3,3)", "(1,1)", "false"]
    assert conv["Weights 0"]["Shape"] == "[64,3,7,7]"


@pytest.mark.release
@pytest.mark.patient
def test_compare_gives_each_layer_a_verdict_on_channels_last(machine):
    old = f"{TORCH} {SOURCE}/examples/infer.py"
    command = ("opstat", "compare", "--runs=2", "--format=json", old, f"{old} --channels-last")
    found = json.loads(machine.call(*command).stdout)
    convolutions = [op for op in found["ops"] if op["type"] == "conv2d"]
    assert [(op["old_calls"], op["new_calls"]) for op in convolutions] == [(1, 1)] * 20
    verdicts = {op["metrics"]["wall"]["verdict"] for op in convolutions}
    assert verdicts <= {"faster", "slower", "within-noise"}
    assert (found["total"]["per"], found["warnings"]) == ("iteration", [])


def test_two_requests_each_get_their_own_workers(machine):
    process = marking(machine, TORCH, CASES, "two_requests", before=FAVOURED)
    steady = process.stage("steady")
    share = steady["unattributed"]["task-clock"] / steady["total"]["task-clock"]
    print(f"{share:.2%} unattributed")
    assert share < 0.05
    assert process["unattributed"]["task-clock"] < 0.05 * process["total"]["task-clock"]

    def threads_of(name):
        return {
            thread["tid"]
            for thread in process["threads"]
            if name in (op["name"] for op in thread.get("ops", []))
        }

    resnet, gpt = threads_of("aten::mkldnn_convolution"), threads_of("aten::mm")
    assert (len(resnet), len(gpt), resnet & gpt) == (2, 2, set())
    for name, kind in (("layer1.0.conv1", "conv2d"), ("lm_head", "linear")):
        cpu = layer(process, name, kind)["counters"]["task-clock"]
        assert 0.2 < cpu["workers"] / cpu["self"] < 0.8


@pytest.mark.release
@pytest.mark.patient
def test_compiled_kernels_have_names_and_the_rest_is_opaque(machine):
    machine.env["TORCHINDUCTOR_CACHE_DIR"] = str(machine.folder / "inductor")
    process = marking(machine, *MODELS, "resnet", 10, "--compile")
    output = json.loads(machine.output)["output"]
    (code,) = (
        text
        for path in machine.folder.glob("inductor/*/*.py")
        if "def call" in (text := path.read_text())
    )
    expected = collections.Counter(re.findall(r"^ +(cpp_fused\w+)\(", code, re.MULTILINE))
    steady = process.stage("steady")
    assert {
        op["name"]: op["calls"] / 9 for op in steady["ops"] if op["type"] == "inductor"
    } == expected
    assert any(op["role"] == "opaque" for op in steady["layers"])
    assert named_share(process) >= 0.9
    assert output == answer(machine, *MODELS, "resnet", 10, "--compile")["output"]


@VERSIONS
@pytest.mark.patient
def test_compiler_gets_the_same_graphs(machine, python):
    process = marking(machine, python, CASES, "compiled")
    assert machine.output == machine.call(python, CASES, "compiled").stdout
    assert process.calls["Broken"] == 2


@pytest.mark.patient
def test_libtorch_program(machine):
    machine.call(TORCH, CASES, "save_script")
    prefix = ROOT / "pytorch"
    libraries = [prefix / f"lib/lib{name}.so" for name in ("torch_cpu", "c10")]
    program = compile_against(
        "script.cpp", machine.folder / "script", [prefix / "include"], libraries, "-O0"
    )
    process = marking(machine, program, "resnet.pt", 6)
    assert machine.output == machine.call(program, "resnet.pt", 6).stdout
    steady = process.stage("steady")
    assert steady["iterations"] == 5
    assert {op["name"]: op["calls"] for op in steady["ops"]}["aten::conv2d"] == 5 * 20
    assert "f32[1,3,224,224] f32[64,3,7,7] stride=[2,2] padding=[3,3] dilation=[1,1] groups=1" in [
        row["shape"] for row in process["shapes"]
    ]
    assert process.count("aten::mkldnn_convolution", "task-clock")[2] > 0


@VERSIONS
def test_shapes_and_flops(machine, python):
    process = marking(machine, python, CASES, "arithmetic")
    expected = json.loads(machine.output)
    assert {name: process.ops[name]["work"]["flops"] for name in expected} == expected
    assert process.ops["aten::neg"]["shape"] == "bf16[1,2,1,2,1,2,3]"


@VERSIONS
def test_layers_state_the_least_that_they_must_do(machine, python):
    process = marking(machine, python, CASES, "least_work")
    expected = json.loads(machine.output)
    work = {row["name"]: row.get("work", {}) for row in process["layers"]}
    assert {
        name: [work[name].get("flops"), work[name].get("bytes")] for name in expected
    } == expected
    assert work["cache"]["kv_cache_bytes"] == 4 * 2 * 5 * 16
    assert process.ops["aten::conv2d"]["work"]["types"] == ["f32"]


@VERSIONS
def test_flops_of_odd_tensors_are_right_or_absent(machine, python):
    process = marking(machine, python, CASES, "odd_tensors")
    flops = {row["name"]: row.get("work", {}).get("flops") for row in process["layers"]}
    assert (flops["dense"], flops["broadcast"]) == (2 * 8 * 32 * 16, 2 * 8 * 5 * 7 * 32)
    assert (flops["sparse"], flops["meta"]) == (None, None)
    for name, truth in (("mapped", 2 * 64 * 32 * 16), ("nested", 2 * 8 * 32 * 16), ("empty", 0)):
        assert flops[name] in (truth, None)


def test_a_replaced_preload_gets_a_note(machine):
    process = marking(machine, "env", "LD_PRELOAD=libm.so.6", TORCH, CASES, "same_names")
    assert any("replaced LD_PRELOAD" in note for note in process["notes"])
    assert marking(machine, TORCH, CASES, "same_names")["notes"] == []


@VERSIONS
def test_two_models_with_the_same_names_are_two_rows(machine, python):
    process = marking(machine, python, CASES, "same_names")
    convolutions = {op["name"]: op["calls"] for op in process["ops"] if op["type"] == "Conv2d"}
    assert convolutions == {"0": 3, "Sequential#2/0": 3, "Sequential#3/0": 20}


@VERSIONS
def test_parts_temporaries_exceptions_and_copies(machine, python):
    process = marking(machine, python, CASES, "awkward")
    assert machine.output == "raised\n"
    modules = {op["name"]: op["calls"] for op in process["ops"] if op["role"] == "layer"}
    assert modules == {"Model": 3, "encoder": 4, "Model.Softmax": 2, "Identity": 3}
    assert process.stage("steady")["iterations"] == 2


@VERSIONS
def test_tracing_and_lifetimes_are_left_alone(machine, python):
    marking(machine, python, CASES, "left_alone")
    assert machine.output == "True\n"


def test_shared_and_sliced_modules_keep_their_names_and_work(machine):
    process = marking(machine, TORCH, CASES, "shared")
    rows = {
        row["name"]: (row["calls"], row["work"]["flops"])
        for row in process["layers"]
        if work_in([row], "flops")
    }
    assert rows == {"one.a": (9, 2 * 64 * 36), "one.b": (6, 2 * 64 * 36)}
    assert process.stage("steady")["iterations"] == 8


@VERSIONS
def test_fused_path_stays_on(machine, python):
    fused = marking(machine, python, CASES, "fused").ops["aten::_transformer_encoder_layer_fwd"]
    assert fused["calls"] == 1
    assert fused["work"]["flops"] == 2 * 8 * 64 * (4 * 64 + 2 * 128 + 2 * 8)


def test_shapes_of_temporaries_cost_no_memory(machine):
    plain_kb = int(machine.call(TORCH, CASES, "temporaries").stdout)
    process = marking(machine, TORCH, CASES, "temporaries", options=["-e", "task-clock"])
    assert (process.calls["aten::slice"], process.ops["aten::slice"]["shape"]) == (
        1000,
        "f32[25000000]",
    )
    assert int(machine.output) < plain_kb + 20_000  # the ring; a tensor is 100,000


def test_forked_workers(machine):
    processes = [each for each in machine.run_all(TORCH, CASES, "forked") if each["calls"]]
    assert [each.calls["0"] for each in processes] == [1, 5, 5]
    assert [each.stage("steady")["iterations"] for each in processes[1:]] == [4, 4]


@pytest.mark.release
@pytest.mark.patient
def test_simulated_misses_of_one_token_are_the_weights(machine):
    window = ["--simulate", "--cache=ll=16M", "--warmup=2", "--iterations=1"]
    process = marking(machine, *MODELS, "gpt", 4, options=window)
    linear = [row for row in process["layers"] if row["type"] in ("addmm", "linear")]
    assert len(linear) == 6 * 4 + 1
    for row in linear:
        lines = row["work"]["flops"] / 2 * 4 / 64  # each weight is used once
        misses = row["counters"]["cache-misses"]["self"]
        print(f"{row['name']} is off by {misses / lines - 1:+.1%}")
        assert misses == pytest.approx(lines, rel=0.05)
