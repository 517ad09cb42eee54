"""ExecuTorch's wheel with XNNPACK, against the models' architectures and its own ETDump."""

import collections
import json
import re
import subprocess

import pytest

from tests.runtimes.release.installed import MODELS, PYTHON
from tests.runtimes.stock import PROGRAMS, answer, marking, named_share

pytestmark = [pytest.mark.release, pytest.mark.patient]


def marked_and_unchanged(machine, rounds, mode, *models):
    programs = (MODELS / f"{model}.pte" for model in models)
    command = (PYTHON, PROGRAMS / "run_pte.py", rounds, mode, *programs)
    process = marking(machine, *command)
    printed, plain = json.loads(machine.output), answer(machine, *command)
    assert (printed["output"], printed["errors"]) == (plain["output"], plain["errors"])
    assert (process["open_calls"], process["notes"]) == (0, [])
    assert "ExecuTorch" in process["runtimes"]
    return process, printed


# ResNet-18 has a stem, 16 convolutions in blocks and 3 in shortcuts. MiniLM has 6 blocks.
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("resnet18", {"Convolution": 20, "Add": 8, "Fully Connected": 1}),
        ("minilm", {"Fully Connected": 6 * 6, "Softmax": 6, "aten::native_layer_norm.out": 13}),
    ],
)
def test_operators_are_the_models(machine, model, expected):
    process, printed = marked_and_unchanged(machine, 11, "plain", model)
    for stage, inferences in (("first", 1), ("steady", 10)):
        assert process.stage(stage)["iterations"] == inferences
        calls = collections.Counter()
        for op in process.stage(stage)["ops"]:
            calls[op["type"].split(" (")[0]] += op["calls"]
        assert {kind: calls[kind] / inferences for kind in expected} == expected
    assert {op["role"] for op in process["ops"] if op["type"] == "XnnpackBackend"} == {"opaque"}
    assert named_share(process) >= 0.9
    inside = process.stage("steady")["time_ns"]["total"] / 1e9
    assert 0.9 * sum(printed["seconds"][1:]) < inside < sum(printed["seconds"][1:])


def test_operators_and_their_times_are_those_of_the_runtimes_own_profile(machine):
    process, printed = marked_and_unchanged(machine, 21, "etdump", "branches")
    for stage, runs in (("first", printed["events"][:1]), ("steady", printed["events"][1:])):
        theirs = collections.Counter()
        for run in runs:
            delegated = (event for event in run if " #" in event[0])
            for index, (name, instruction, ns) in enumerate(delegated):
                theirs[f"XnnpackBackend:{instruction}/{re.sub(' #.*', '', name)}:{index}"] += ns
        ours = {op["name"]: op for op in process.stage(stage)["ops"] if "/" in op["name"]}
        assert set(ours) == set(theirs)
        assert {op["calls"] for op in ours.values()} == {len(runs)}
        # The profile's times have the markers in them, and are cut to whole microseconds.
        for name, ns in theirs.items():
            print(f"{name} is off by {ours[name]['time_ns']['total'] / ns - 1:+.1%}")
        slowest, ns = theirs.most_common(1)[0]
        assert ours[slowest]["time_ns"]["total"] == pytest.approx(ns, rel=0.05)
        assert sum(op["time_ns"]["total"] for op in ours.values()) == pytest.approx(
            theirs.total(), rel=0.05
        )


def test_a_failed_inference_counts_and_two_programs_are_two_models(machine):
    process, printed = marked_and_unchanged(machine, 2, "errors", "branches", "branches")
    assert len(printed["errors"]) == 2
    for prefix in ("", "forward#2/"):
        assert process.calls[f"{prefix}aten::embedding.out:0"] == 3
        assert process.calls[f"{prefix}XnnpackBackend:1/Sigmoid (NC):5"] == 2
    assert (process.stage("first")["iterations"], process.stage("steady")["iterations"]) == (2, 4)


OTHER_LAYOUT = """
namespace executorch_flatbuffer { struct ExecutionPlan; }
namespace executorch::runtime {
struct Method {
  int init(executorch_flatbuffer::ExecutionPlan*), execute(), execute_instruction();
  long words[8] = {1, 2, 3, 4, 5, 6, 7, 8};
};
int Method::init(executorch_flatbuffer::ExecutionPlan*) { return 0; }
int Method::execute() { return execute_instruction(); }
int Method::execute_instruction() { return words[5]; }
}
extern "C" int run() {
  executorch::runtime::Method method;
  return method.init(nullptr) + method.execute();
}
"""


@pytest.mark.parametrize("flags", [[], ["-Wl,-Bsymbolic"]], ids=["layout", "no slots"])
def test_an_unknown_version_says_so_and_runs_unmarked(machine, flags):
    library = machine.folder / "libexecutorch.so"
    compiler = ["g++", "-std=c++17", "-shared", "-fPIC", *flags, "-xc++", "-", "-o", library]
    subprocess.run(compiler, input=OTHER_LAYOUT, text=True, check=True)
    processes = machine.run_all(
        PYTHON, "-c", f"import ctypes; print(ctypes.CDLL('{library}').run())"
    )
    assert not any(process["calls"] for process in processes)
    assert machine.errors.count("is not an ExecuTorch that opstat understands") == 1
    assert machine.output == "6\n"


def test_a_budget_leaves_the_calls_as_they_are(machine):
    every, _ = marked_and_unchanged(machine, 30, "plain", "minilm")
    machine.env["OPSTAT_OVERHEAD"] = "0.01%"
    some = marking(machine, PYTHON, PROGRAMS / "run_pte.py", 30, "plain", MODELS / "minilm.pte")
    assert some.stage("steady")["unmarked_iterations"] > 0
    assert some.calls == every.calls
