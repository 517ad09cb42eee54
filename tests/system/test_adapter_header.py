"""<opstat/adapter.h>, and what the reports make of it."""

import csv
import io

import pytest


def faults(rows):
    return {(row["name"], row["type"]): row["counters"]["page-faults"]["self"] for row in rows}


def printed(machine, *options):
    return machine.call("opstat", "run", "--report=-", *options, "scenarios", "layers").stdout


def test_kernels_fold_into_layers_and_json_keeps_every_op(machine):
    process = machine.run("layers")
    assert (process["runtimes"], process["notes"]) == (["Toy 1.0"], ["A toy is no runtime."])
    assert process.mishaps == (0, 0, 0)
    assert process.calls == {
        "block": 4,
        "block.a": 4,
        "block.b": 4,
        "view": 8,
        "linear": 8,
        "addmm": 8,
        "add": 4,
    }
    steady = process.stage("steady")
    assert steady["iterations"] == 3
    assert faults(steady["layers"]) == {
        ("block.a", "linear"): 120,
        ("block.b", "linear"): 60,
        ("block", "add"): 30,
        ("block", "Block"): 0,
    }
    layer = next(row for row in steady["layers"] if row["name"] == "block.a")
    assert (layer["calls"], layer["shape"]) == (3, "bf16[2..4,64]")
    assert layer["work"] == {"flops": 300, "bytes": 8}  # the mean, and not twice for the wrapper
    assert process.ops["addmm"]["role"] == "kernel"


def test_table_has_layers_and_other_views_have_the_kernels(machine):
    title, _, first, *_ = printed(machine, "--sort=page-faults").splitlines()
    assert "Toy 1.0" in title
    assert first.split()[:5] == ["block.a", "linear", "bf16", "2..4x64", "1"]
    for options in [], ["--tree"]:
        assert "addmm" not in printed(machine, *options).partition("\nFindings\n")[0]
    assert "addmm" in printed(machine, "--by=op")
    assert "      addmm" in printed(machine, "--by=op", "--tree")
    types = csv.DictReader(
        io.StringIO(printed(machine, "--by=type", "--format=csv", "--stage=steady"))
    )
    assert {row["name"]: row["page-faults"] for row in types}["linear"] == "180"


@pytest.mark.parametrize(
    ("own", "expected"), [(0, [(0, 0), (2, 2), (2, 2)]), (3, [(0, 4), (1, 5), (2, 10)])]
)
def test_adapters_inferences_count_until_the_program_marks_its_own(machine, own, expected):
    process = machine.run("inferences", own)
    assert [
        (stage["iterations"], sum(op["calls"] for op in stage["ops"]))
        for stage in process["stages"]
    ] == expected
    assert process.mishaps == (0, 0, 0)


def test_help_by_op_may_start_before_the_call_and_end_after_it(machine):
    process = machine.run("team")
    assert (process.calls, process.mishaps) == ({"first": 5, "second": 5}, (0, 0, 0))
    assert process.count("second") == (265, 265, 265)
    assert process.ops["second"]["counters"]["page-faults"]["waiting"] == 15


def test_spans_get_counts_if_they_come_in_time(machine):
    machine.start_daemon()
    program = machine.start("scenarios", "spans")
    program.expect("waiting")
    machine.report(program)
    program.go_on()
    program.finish()
    process = machine.report(program)
    assert (process.calls, process.mishaps) == ({"delegate": 1, "early": 1, "prompt": 1}, (0, 0, 0))
    assert process.count("prompt")[0] == 30
    assert process.count("delegate")[0] >= 70
    assert process.ops["early"]["time_ns"]["total"] == 1_000_000
    assert process.ops["early"]["counters"] == {}
    assert ["delegate", "prompt"] in [row["path"] for row in process["paths"]]


def test_announced_spans_get_their_counts_however_late(machine):
    process = machine.run("hindsight", 1_000_000, 1500)
    assert (process.calls, process.mishaps) == ({"delegate": 3, "short": 3, "long": 3}, (0, 0, 0))
    assert [process.count(op)[0] for op in ("short", "long")] == [90, 210]
    assert process.stage("steady")["iterations"] == 2
    assert ["delegate", "long"] in [row["path"] for row in process["paths"]]
    assert process.ops["delegate"]["time_ns"]["max"] > 1.5e9


def test_report_in_between_leaves_an_inference_out_of_the_mean(machine):
    machine.start_daemon()
    program = machine.start("scenarios", "hindsight", 1_000_000, 1500)
    while program.poll() is None:
        machine.call("opstat", "report", "--format=json")
    process = machine.report(program)
    assert (process.calls, process.mishaps) == ({"delegate": 3, "short": 3, "long": 3}, (0, 0, 0))
    assert process.ops["long"]["counters"].get("page-faults", {"partial_calls": 3})["partial_calls"]
    assert any("in no mean" in note for note in process["notes"])
