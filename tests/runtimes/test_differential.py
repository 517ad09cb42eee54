"""Programs do the same with and without opstat, which sees the calls that their profilers see."""

import json

import pytest

from tests.runtimes.stock import PROGRAMS, TORCH, WHEELS

pytestmark = pytest.mark.patient
RING_KB = 4096  # which is over 6% of the smallest programs


def cases_in(output):
    return {each["case"]: each for each in map(json.loads, output.splitlines())}


def compare(machine, python, program, is_runtimes=lambda name: True):
    """Returns opstat's process for each case."""
    command = (python, PROGRAMS / program)
    plain = cases_in(machine.call(*command).stdout)
    profiled = cases_in(machine.call(*command, "profile").stdout)
    by_pid = {process["pid"]: process for process in machine.run_all(*command)}
    counted = cases_in(machine.output)
    assert len(plain) == (PROGRAMS / program).read_text().count("\n@case\n")
    assert plain.keys() == counted.keys(), machine.errors
    processes = {name: by_pid[case["pid"]] for name, case in counted.items()}
    differences = []
    for name, process in processes.items():
        calls = {op: count for op, count in process.calls.items() if is_runtimes(op)}
        for what, found, expected in (
            ("result", counted[name]["result"], plain[name]["result"]),
            ("warnings", counted[name]["warnings"], plain[name]["warnings"]),
            (
                "memory",
                counted[name]["peak_kb"] - RING_KB,
                pytest.approx(plain[name]["peak_kb"], rel=0.1),
            ),
            ("calls", calls, profiled[name]["result"] or calls),
            ("mistakes", process.mishaps, (0, 0, 0)),
        ):
            if found != expected:
                differences.append(f"{name} has the {what} {found}, and not {expected}")
    assert not differences, "\n".join(differences)
    return processes


def inferences_in(process):
    return sum(stage["iterations"] for stage in process["stages"])


def test_pytorch(machine):
    cases = compare(machine, TORCH, "torch_programs.py", lambda name: name.startswith("aten::"))
    assert inferences_in(cases["unprofiled_fork"]) == cases["unprofiled_fork"].calls["Forked"] == 20
    assert {name: process["notes"] for name, process in cases.items() if process["notes"]} == {}
    assert inferences_in(cases["wrong_shapes"]) == 71
    assert cases["called_by_keyword"].ops["1"]["shape"] == "f32[3,8]"
    lazy = cases["lazy_modules"]
    assert (inferences_in(lazy), lazy.calls["0"], lazy.calls["1"]) == (3, 3, 3)


@pytest.mark.release
@pytest.mark.parametrize(
    ("python", "program"), [(TORCH, "torch_programs.py"), (WHEELS, "onnx_programs.py")]
)
def test_a_budget_changes_no_result(machine, python, program):
    plain = cases_in(machine.call(python, PROGRAMS / program).stdout)
    machine.env["OPSTAT_OVERHEAD"] = "1%"
    processes = machine.run_all(python, PROGRAMS / program)
    assert {process.mishaps for process in processes} == {(0, 0, 0)}
    assert any(stage.get("unmarked_iterations") for each in processes for stage in each["stages"])
    for name, case in cases_in(machine.output).items():
        assert (case["result"], case["warnings"]) == (
            plain[name]["result"],
            plain[name]["warnings"],
        )


def test_onnxruntime(machine):
    cases = compare(machine, WHEELS, "onnx_programs.py", lambda name: name != "model_run")
    assert cases["rejected_shapes"].calls == {"product": 5}
    assert "empty-inferences" in [caveat["kind"] for caveat in cases["terminated"]["caveats"]]
