"""opstat.profile() in real Jupyter kernels, and the cases of it that are too slow for CI."""

import collections
import json

import pytest

from tests.browser.chromium import Chromium
from tests.python.in_place import give_package
from tests.runtimes.stock import MINILM, PROGRAMS, ROOT, SMOLLM2, TORCH, WHEELS, answer, marking
from tests.system.harness import processes_in, wait_until

pytestmark = [pytest.mark.release, pytest.mark.patient]

CASES = PROGRAMS / "profiled.py"
LLAMA = ROOT / "jupyter/bin/python"


def saved(machine, name):
    (process,) = processes_in(machine.call("opstat", "report", "--format=json", name).stdout)
    assert process.mishaps == (0, 0, 0)
    return process


def text_in_frame(machine, output):
    """Of a cell's output, in a page whose own style would hide every table."""
    file = machine.folder / "notebook.html"
    file.write_text(
        f"<!DOCTYPE html><title>mine</title><style>table {{display: none}}</style>{output}"
    )
    tab = Chromium(machine.folder / "chromium")
    try:
        tab.open(file)
        assert tab.evaluate(
            "[document.title, document.querySelector('iframe').contentDocument]"
        ) == [
            "mine",
            None,
        ]

        def shown_tables():
            """A sandboxed frame is a target of its own, once it has loaded."""
            tab.session = {}
            for target in tab.send("Target.getTargets")["targetInfos"]:
                if target["url"] == "about:srcdoc":
                    frame = target["targetId"]
                    tab.session = tab.send("Target.attachToTarget", flatten=True, targetId=frame)
                    return tab.each("table", "it.offsetHeight ? it.innerText : ''")

        wait_until(shown_tables)
        return " ".join(shown_tables())
    finally:
        tab.close()


@pytest.mark.parametrize(
    "python, model, layer",
    [(ROOT / "oldest-python/bin/python", [], "conv2d"), (LLAMA, [str(SMOLLM2)], "ffn_up")],
    ids=["pytorch-on-python-3.9", "llama"],
)
def test_a_kernel_gives_the_calls_of_run_and_shows_the_page(machine, python, model, layer):
    once, twice = (marking(machine, python, CASES, "unchanged", n, *model).calls for n in (2, 3))
    expected = dict(collections.Counter(twice) - collections.Counter(once))

    give_package(machine)
    machine.env["PYTHONPATH"] += f":{PROGRAMS}"
    machine.env["PATH"] = f"{python.parent}:{machine.env['PATH']}"
    machine.env["HOME"] = str(machine.folder)
    make = f"llama(*{model})" if model else "convolutions()"
    block = "with opstat.profile() as p:\n    infer()\nprint(json.dumps(calls(p, by='op')))\np"
    cells = [
        f"from profiled import *\ninfer = {make}\ninfer()",
        "import opstat",
        block,
        block,
        "warnings.resetwarnings()\nassert {row['bound'] for row in p.ops()} == {None}",
        "p.explain()",
        "print(json.dumps(p.ops(each_phase=True)))\nassert slots_that_lead_to_opstat() == 0",
    ]
    done = machine.call(python, PROGRAMS / "notebook.py", input=json.dumps(cells))
    _, _, first, second, without_roofs, explained, rows = json.loads(done.stdout)
    for output in (first, second):
        assert json.loads(output["stdout"]) == expected
        assert "stderr" not in output
    assert "Call explain() or run `opstat roofs`" in without_roofs["stderr"]
    for output in (second, explained):
        assert layer in output["text/plain"]
        assert layer in text_in_frame(machine, output["text/html"])

    rows = json.loads(rows["stdout"])
    assert {row["phase"] for row in rows} == ({"prefill", "decode"} if model else {None})
    heaviest = max(rows, key=lambda row: row["flops"] or 0)
    assert heaviest["bound"] and heaviest["floor_ns"] > 0 and heaviest["gflops"] > 0
    if model:
        steps = {row["phase"]: row["calls"] for row in rows if row["name"] == "ffn_up-0"}
        assert steps["prefill"] == 1 and steps["prefill"] + steps["decode"] == expected["ffn_up-0"]
    else:
        assert heaviest["flops"] == pytest.approx(2 * 4 * 64 * 64 * 32 * 32 * 9, rel=0.01)


def test_generated_code_has_its_instruction_set(machine):
    give_package(machine)
    machine.env["PYTHONPATH"] += f":{PROGRAMS}"
    machine.env["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    program = """
from profiled import *
import opstat
infer = convolutions()
infer()
with opstat.profile() as p:
    for _ in range(200):
        infer()
print(json.dumps(p.ops()))
"""
    (row,) = (row for row in answer(machine, TORCH, "-c", program) if row["name"] == "0")
    assert (row["isa"], row["isa_type"]) == ("avx2", "f32")


def test_a_runtime_that_is_imported_inside_the_block(machine):
    give_package(machine)
    machine.call(TORCH, CASES, "imported_inside")
    for process in (saved(machine, "1.opstat"), saved(machine, "2.opstat")):
        assert process.calls["0"] == process.calls["aten::conv2d"] == 1


def test_a_compiled_model_has_its_kernels_and_is_not_compiled_again(machine):
    give_package(machine)
    first, second = map(json.loads, machine.call(TORCH, CASES, "compiled").stdout.splitlines())
    assert first == second
    assert [calls for name, calls in first.items() if name.startswith("cpp_")] == [1]


@pytest.mark.parametrize("command", [[TORCH], [LLAMA, SMOLLM2]], ids=["pytorch", "llama"])
def test_hooks_go_in_and_out_while_other_threads_run(machine, command):
    give_package(machine)
    machine.env["OMP_WAIT_POLICY"] = "passive"
    machine.call(command[0], CASES, "while_threads_run", *command[1:])


def test_an_early_onnx_session_gets_a_note_whose_remedy_works(machine):
    nodes = marking(machine, WHEELS, PROGRAMS / "minilm.py", MINILM, 1).calls
    give_package(machine)
    printed = " ".join(machine.call(WHEELS, CASES, "onnx", MINILM).stdout.split())
    assert "Make the InferenceSession inside a block" in printed
    for process in (saved(machine, "1.opstat"), saved(machine, "2.opstat")):
        assert process.calls == nodes
        assert "InferenceSession" not in str(process["notes"])
        assert sum(thread.get("marks", 0) for thread in process["threads"]) == 2
