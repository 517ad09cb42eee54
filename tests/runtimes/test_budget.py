"""`opstat env --overhead` with stock runtimes under the service, and the footer's cost."""

import json
import re

import pytest

from tests.runtimes.stock import MINILM, PROGRAMS, SMOLLM2, TORCH, WHEELS, compile_decoder, marking
from tests.system.harness import processes_in, wait_until
from tests.system.test_metrics import config, scrape_with, total

ONNX = (WHEELS, PROGRAMS / "budgeted.py", "onnx", MINILM)
PYTORCH = (TORCH, PROGRAMS / "budgeted.py", "torch")
MATMUL = "/encoder/layer.0/output/dense/MatMul"


def use_budget(machine, percent):
    lines = machine.call("opstat", "env", "--overhead", percent).stdout.splitlines()
    machine.env.update(line.split("=", 1) for line in lines)


def kinds_in(process):
    return [caveat["kind"] for caveat in process["caveats"]]


def test_a_server_on_onnxruntime(machine):
    plain = machine.call(*ONNX, input="350\n").stdout
    daemon = machine.start_daemon(mode=None, config=config())
    use_budget(machine, "5%")
    server = machine.start(*ONNX)
    server.stdin.write("350\n")
    server.stdin.flush()
    assert server.stdout.readline() == plain

    process = machine.report(server)
    steady, matmul = process.stage("steady"), process.ops[MATMUL]
    assert (process.mishaps, kinds_in(process)) == ((0, 0, 0), ["budget"])
    assert (steady["iterations"], matmul["calls"]) == (299, 300)
    assert 150 < steady["unmarked_iterations"] == matmul["estimated_calls"]
    assert matmul["counters"]["task-clock"]["method"] == "scaled"
    assert ".." in matmul["shape"]  # the marking is not in step with the cycle of lengths
    text = scrape_with(daemon, 300, op=MATMUL)
    assert total(text, "opstat_op_estimated_calls_total", op=MATMUL) == matmul["estimated_calls"]
    assert total(text, "opstat_unmarked_inferences_total") == matmul["estimated_calls"]
    assert total(text, "opstat_op_cpu_seconds_total", op=MATMUL, method="scaled") > 0

    listed = machine.report(server, "--by=inference", "--limit=0")
    assert listed.ops[MATMUL]["calls"] == 300  # from the flight recorder
    assert all(bool(each["layers"]) != bool(each.get("unmarked")) for each in listed["inferences"])
    table = machine.call("opstat", "report", "--pid", server.pid).stdout
    assert re.search(r"ops were marked in \d+ of 299 steady", table)

    # A change of events ends the gaps, since the old stand-ins lack the new event.
    options = ("-e", "minor-faults", "--interval=100ms", "--format=json")
    watch = machine.start("opstat", "watch", "--pid", server.pid, *options)
    processes_in(watch.stdout.readline())
    server.serve(1)
    matmul, before = machine.report(server).ops[MATMUL], matmul
    assert (matmul["calls"], matmul["estimated_calls"]) == (301, before["estimated_calls"])
    watch.kill()

    options = ("--every=1", "--interval=100ms", "--format=json")
    watch = machine.start("opstat", "watch", "--pid", server.pid, *options)
    processes_in(watch.stdout.readline())
    server.serve(35)
    assert machine.report(server).ops[MATMUL]["calls"] == 331
    assert machine.report(server).ops[MATMUL]["estimated_calls"] == matmul["estimated_calls"]
    watch.kill()

    def skips_again():
        server.serve(35)
        return machine.report(server).ops[MATMUL]["estimated_calls"] > matmul["estimated_calls"]

    wait_until(skips_again)


def test_pytorch_marks_every_prefill_and_some_decodes(machine):
    every = marking(machine, *PYTORCH, input="12\n")
    output = machine.output
    use_budget(machine, "2%")
    some = marking(machine, *PYTORCH, input="12\n")
    assert machine.output == output
    phases = {each["name"]: each for each in some["phase_totals"] if each["stage"] == "all"}
    assert (phases["prefill"]["iterations"], phases["decode"]["iterations"]) == (12, 12 * 19)
    assert "unmarked_iterations" not in phases["prefill"]
    assert phases["decode"]["unmarked_iterations"] > 6 * 19
    for name in ("lm_head", "transformer.h.1.mlp.c_fc", "aten::addmm"):
        assert some.calls[name] == every.calls[name]
    assert kinds_in(some) == ["budget"]
    costs = [each.stage("steady")["slowdown"]["hooks"] for each in (some, every)]
    assert 0 < costs[0] < costs[1]


def test_llama_cpp(machine):
    command = (compile_decoder(machine.folder / "decode"), SMOLLM2, 4, 20, 2)
    every = marking(machine, *command)
    output = json.loads(machine.output)["output"]
    use_budget(machine, "0.01%")
    some = marking(machine, *command)
    assert json.loads(machine.output)["output"] == output
    assert some.stage("steady")["unmarked_iterations"] > 0
    assert some.calls == every.calls


@pytest.mark.release
def test_a_program_with_iterations_of_its_own_is_marked_in_full(machine):
    use_budget(machine, "1%")
    script = """
import opstat, torch
model = torch.nn.Linear(4, 4)
for _ in range(50):
    with opstat.iteration():
        model(torch.ones(1, 4))
"""
    source = PROGRAMS.parents[2]
    machine.call(TORCH, "-m", "pip", "install", "--quiet", "--target=package", source)
    machine.env["PYTHONPATH"] += ":package"
    process = marking(machine, TORCH, "-c", script)
    assert (process.calls["aten::addmm"], kinds_in(process)) == (50, ["adapter"])
    assert "--overhead does not hold" in process["notes"][0]


def test_adapters_say_when_a_part_is_missing_or_the_hook_has_stopped(machine):
    script = """
import torch
model = torch.nn.Linear(4, 4)
model(torch.ones(1, 4))
torch.autograd._enable_record_function(False)
model(torch.ones(1, 4))
"""
    assert "PyTorch told of no op" in marking(machine, TORCH, "-c", script)["notes"][0]
    missing = "Python has not loaded opstat's part"
    assert missing in marking(machine, TORCH, "-I", "-c", script)["notes"][0]
    assert missing in machine.call("opstat", "run", WHEELS, "-E", "-c", "import onnxruntime").stderr


def test_exports_and_comparisons_know_of_the_budget(machine):
    machine.call("opstat", "run", "-o", "every", "--", *ONNX, input="70\n")
    use_budget(machine, "5%")
    process = marking(machine, *ONNX, input="70\n", options=["-o", "some"])
    unmarked = process.stage("steady")["unmarked_iterations"]
    done = machine.call("opstat", "report", "some", "--format=tflite")
    assert f"It lacks {unmarked} inferences" in done.stderr and "estimates" not in done.stderr
    assert f"count={59 - unmarked} " in done.stdout
    assert "Only some of the runs" in machine.call("opstat", "diff", "every", "some").stdout
