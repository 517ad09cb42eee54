"""Debian's Arm NN on its reference back end, against its own profiler."""

import collections
import json

import pytest

from tests.runtimes.stock import answer, compile_against, marking

EVENT = "Arm NN event"
# As convolve.cpp adds them.
LAYERS = {
    "image": ("Input", "CopyMemGeneric_Execute"),
    "stem": ("Convolution2d", "RefConvolution2dWorkload_Execute"),
    "relu": ("Activation", "RefActivationWorkload_Execute"),
    "depthwise": ("DepthwiseConvolution2d", "RefDepthwiseConvolution2dWorkload_Execute"),
    "conv": ("Convolution2d", "RefConvolution2dWorkload_Execute"),
    "relu_5": ("Activation", "RefActivationWorkload_Execute"),
    "Addition_6": ("Addition", "RefAdditionWorkload_Execute"),
    "flatten": ("Reshape", "RefReshapeWorkload_Execute"),
    "classes": ("FullyConnected", "RefFullyConnectedWorkload_Execute"),
    "softmax": ("Softmax", "RefSoftmaxWorkload_Execute"),
    "scores": ("Output", "CopyMemGeneric_Execute"),
}


@pytest.fixture(scope="module")
def convolve(tmp_path_factory):
    target = tmp_path_factory.mktemp("armnn") / "convolve"
    return compile_against("convolve.cpp", target, [], [], "-O0", "-larmnn")


def own_profile(machine):
    return json.loads((machine.folder / "profile.json").read_text())["ArmNN"]


def calls_in(event):
    calls = collections.Counter()
    for key, inner in event.items():
        if isinstance(inner, dict) and inner["type"] == "Event":
            name, number = key.rsplit("_#", 1)
            calls[name] += len(inner[f"Wall clock time_#{number}"]["raw"])
            calls += calls_in(inner)
    return calls


def structure_of(value, without=()):
    """Its keys in their order, and the number of values in each list."""
    if isinstance(value, dict):
        kept = (key for key in value if key.split("_#")[0] not in without)
        return [(key, structure_of(value[key], without)) for key in kept]
    return len(value) if isinstance(value, list) else value


def layers_of(process):
    return {op["name"]: (op["type"], op["details"][EVENT]) for op in process["ops"] if op["type"]}


def checked(machine, convolve, *cases):
    """A run with Arm NN's profiler off, which must have the calls of one with it on."""
    plain = answer(machine, convolve, 5, "profile", *cases)
    expected = calls_in(own_profile(machine)["inference_measurements_#1"])
    process = marking(machine, convolve, 5, *cases)
    assert json.loads(machine.output)["output"] == plain["output"]
    assert sum(plain["output"]) == pytest.approx(1)
    calls = collections.Counter()
    for op in process["ops"]:
        calls[op["details"][EVENT]] += op["calls"]
    print(f"{len(process.ops)} ops, {len(calls)} events' names, {calls.total()} calls")
    assert calls == expected
    assert process.stage("steady")["iterations"] == 4
    return process


def test_events_are_the_profilers_and_have_their_layers_names(machine, convolve):
    process = checked(machine, convolve)
    assert layers_of(process) == LAYERS
    assert {process.calls[name] for name in LAYERS} == {5}
    assert "Arm NN 20.08" in process["runtimes"]
    flops = {name: op["work"]["flops"] for name, op in process.ops.items() if "work" in op}
    assert flops == {
        "stem": 2 * 64 * 27,
        "depthwise": 2 * 64 * 9,
        "conv": 2 * 64 * 36,
        "classes": 2 * 64 * 10,
    }


def test_layers_without_an_event_shift_no_names(machine, convolve):
    process = checked(machine, convolve, "import", "quantize")
    expected = LAYERS | {
        "dequantize": ("Dequantize", "RefDequantizeWorkload_Execute"),
        "scores": ("Output", "SyncMemGeneric_Execute"),
    }
    del expected["image"]
    assert layers_of(process) == expected
    assert any("no event for a Quantize layer" in note for note in process["notes"])


def test_export_has_the_keys_of_its_own_profile_and_that_is_unchanged(machine, convolve):
    machine.call(convolve, 3, "profile")
    real = structure_of(own_profile(machine))
    run = ("opstat", "run", "-e", "page-faults", "--format=armnn", "--report=report")
    machine.call(*run, convolve, 3, "profile")
    assert structure_of(own_profile(machine)) == real

    ours = json.loads((machine.folder / "report").read_text())["ArmNN"]
    assert structure_of(ours, without=("Graph", "GUID", "page-faults")) == real
    graph = {op["Name"]: op for op in ours["Graph"]}
    assert list(graph) == list(LAYERS)
    stem = {
        "Input 0": {"Shape": "[1,8,8,3]", "DataType": "Float32", "Num Dims": "4"},
        "Output 0": {"Shape": "[1,4,4,4]", "DataType": "Float32", "Num Dims": "4"},
        "Weights 0": {"Shape": "[4,3,3,3]", "DataType": "Float32", "Num Dims": "4"},
        "Bias 0": {"Shape": "[4]", "DataType": "Float32", "Num Dims": "1"},
        "Padding(T,L,B,R)": "(0,0,1,1)",
        "Stride(X,Y)": "(2,2)",
        "Dilation(X,Y)": "(1,1)",
        "BiasEnabled": "true",
        "DataLayout": "NHWC",
    }
    assert {key: graph["stem"].get(key) for key in stem} == stem
    assert "Bias 0" not in graph["conv"]
    assert graph["flatten"]["TargetShape"] == "[1,64]"


def test_memory_is_flat_while_its_profiler_is_off(machine, convolve):
    assert answer(machine, convolve, 100, "profile")["growth"] > 100_000
    process = marking(machine, convolve, 1000)
    assert process.calls["stem"] == 1000
    assert json.loads(machine.output)["growth"] < 10_000


def test_exception_and_second_network_and_reload(machine, convolve):
    process = marking(machine, convolve, 3, "throw", "second", "reload")
    assert {name: process.calls[name] for name in layers_of(process)} == {
        prefix + name: calls for prefix, calls in (("", 3), ("network#2/", 1)) for name in LAYERS
    }
    assert process.calls["PrepareInputs"] == 4
    assert [process.stage(stage)["iterations"] for stage in ("first", "steady")] == [2, 3]
    assert process.ops["network#2/stem"]["details"]["Output 0"] == "f32[1,4,4,8]"


@pytest.mark.parametrize("library", ["libarmnn.so.22", "libarmnn.so.33"])
def test_unknown_version_gets_one_line_and_runs_on(machine, library):
    (machine.folder / "empty.c").write_text("int answer = 42;")
    (machine.folder / "main.c").write_text("extern int answer; int main() { return answer; }")
    machine.call("cc", "-shared", "-fPIC", "empty.c", "-o", library)
    machine.call("cc", "main.c", f"./{library}")
    said = machine.call("opstat", "run", "./a.out", status=42).stderr
    assert said.count(f"{library} is not Arm NN 20.08") == 1
    assert (
        library not in machine.call("opstat", "run", "--adapter=itt", "./a.out", status=42).stderr
    )
