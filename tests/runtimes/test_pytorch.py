"""The trained timm/resnet18.a1_in1k on a stock PyTorch, against torch.profiler."""

import collections
import json
import os

from tests.system.harness import SOURCE

PYTHON = os.environ.get("OPSTAT_TEST_PYTHON", SOURCE / ".cache/pytorch/bin/python")
SCRIPT = [PYTHON, SOURCE / "tests/runtimes/infer.py", 5]


def test_ops_are_the_profilers_and_the_output_is_unchanged(machine):
    profiled = json.loads(machine.call(*SCRIPT, "--profile").stdout)
    plain = json.loads(machine.call(*SCRIPT).stdout)
    (process,) = (each for each in machine.run_all(*SCRIPT) if each["has_markers"])
    assert json.loads(machine.output)["output"] == plain["output"]

    calls = collections.Counter()
    for row in process["paths"]:
        if "the loop" in row["path"]:
            calls[row["name"]] += row["calls"]
    print(f"{len(calls)} ops, {calls.total()} calls")
    assert calls == profiled["ops"]
    assert calls["aten::conv2d"] == 5 * 20
    assert process.mishaps == (0, 0, 0)
    own, _, workers = process.count("aten::mkldnn_convolution", "task-clock")
    assert 0 < workers < own


def test_unknown_pytorch_gets_a_message_and_runs_on(machine):
    (machine.folder / "empty.c").write_text("int nothing;")
    (machine.folder / "main.c").write_text("extern int nothing; int main() { return nothing; }")
    machine.call("cc", "-shared", "-fPIC", "empty.c", "-o", "libtorch_cpu.so")
    machine.call("cc", "main.c", "./libtorch_cpu.so")
    assert "lacks the profiling hooks" in machine.call("opstat", "run", "./a.out").stderr
