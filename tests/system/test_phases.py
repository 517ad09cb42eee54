"""Phases, blocks and the time outside inferences, against the faults of a model in miniature."""

import csv
import json
import re
import subprocess

import pytest

from tests.system.harness import FAVOURED, processes_in

FAULTS = ("-e", "page-faults")


def report_of(machine, *scenario, counting=FAULTS):
    """Gives a function that prints the run's capture. machine.table is the run's own."""
    run = ("opstat", "run", "-o", "capture", *counting, "scenarios", *scenario)
    machine.table = machine.call(*run, stdin=subprocess.DEVNULL).stderr
    return lambda *options, **more: machine.call("opstat", "report", "capture", *options, **more)


def tables_in(text):
    """By the first word of a table's heading: that heading, and the last cell of each row."""
    tables = {}
    for heading, rows in re.findall(r"^(.*)\n(?:LAYER|OP) .*\n((?s:.*?)^TOTAL .*)", text, re.M):
        cells = [re.split(" {2,}", line) for line in rows.splitlines()]
        tables[heading.split()[0]] = heading, {row[0]: row[-1] for row in cells}
    return tables


def test_each_phase_has_its_own_means_by_block(machine):
    report = report_of(machine, "generating", 6)
    for text in (machine.table, report().stdout):
        tables = tables_in(text)
        for phase, tokens, count in (("prefill", 10, 5), ("decode", 1, 24)):
            heading, rows = tables[phase]
            assert f"mean of {count}" in heading and "tokens/s" in heading
            assert rows["model.layers.*.attn"] == str(20 * tokens)
            assert rows["model.layers.*.mlp.fc1"] == str(40 * tokens)
            assert rows["TOTAL"] == str(60 * tokens)
        assert "of 10 tokens" in tables["prefill"][0]
        assert "\noutside inferences " in text
        assert len(text.splitlines()) <= 50


def test_a_single_prompt_shows_its_prefill_as_the_first(machine):
    report_of(machine, "generating", 1)
    heading, rows = tables_in(machine.table)["prefill"]
    assert "the first inference" in heading
    assert rows["model.layers.*.mlp.fc1"] == "400"


def test_the_phase_may_change_inside_an_inference(machine):
    report_of(machine, "phases-inside", 0)
    faults = {phase: rows["generate"] for phase, (_, rows) in tables_in(machine.table).items()}
    assert faults == {"prefill": "300", "decode": "100"}
    assert "take longer than" not in machine.table
    report_of(machine, "phases-inside", 1)
    assert "The ops of decode take longer than that phase" in machine.table


def test_the_phases_and_the_rest_are_all_since_the_load(machine):
    report = report_of(machine, "generating", 6)
    (process,) = processes_in(report("--format=json").stdout)
    parts = {each["name"]: each for each in process["phase_totals"] if each["stage"] == "all"}
    figures = {name: (part["iterations"], part["tokens"]) for name, part in parts.items()}
    assert figures == {"prefill": (6, 60), "decode": (24, 24)}
    outside = process["outside_inferences"]
    faults = [each["total"]["page-faults"] for each in (*parts.values(), outside)]
    load = process.stage("load")
    assert sum(faults) + load["total"]["page-faults"] == process["total"]["page-faults"]
    assert outside["total"]["page-faults"] - outside["outside_ops"]["page-faults"] >= 30 * 7
    times = [each["time_ns"]["total"] for each in (*parts.values(), load)]
    assert sum(times) + outside["wall_ns"] == pytest.approx(process["duration_ns"], rel=0.001)
    assert tables_in(report("--limit=0").stdout)["outside"][1]["sample"] == "210"


def test_one_phase_in_json_and_csv(machine):
    report = report_of(machine, "generating", 6)
    (process,) = json.loads(report("--format=json", "--phase=Decode", "--by=block").stdout)[
        "processes"
    ]
    blocks = {row["name"]: row for row in process["blocks"]}
    assert (process["phase"], process["iterations"]) == ("decode", 24)
    assert blocks["model.layers.*.attn"]["calls"] == 20 * 24
    assert blocks["model.layers.*.attn"]["counters"]["page-faults"]["self"] == 20 * 24
    options = ("--format=csv", "--phase=prefill", "--by=block", "--stage=steady")
    row, *_ = csv.DictReader(report(*options, "--sort=page-faults").stdout.splitlines())
    cells = [row[key] for key in ("name", "page-faults", "inference_phase", "tokens")]
    assert cells == ["model.layers.*.mlp.fc1", "2000", "prefill", "50"]
    assert "the phases are decode, prefill" in report("--phase=encoder", status=2).stderr


def test_by_phase_has_the_means_of_each(machine):
    text = report_of(machine, "generating", 6)("--by=phase").stdout
    assert re.search(r"^prefill +5 +10 .* 600$", text, re.M)
    assert re.search(r"^decode +24 +1 .* 60$", text, re.M)


def test_a_filter_has_a_subtotal_or_says_that_nothing_matches(machine):
    report = report_of(machine, "generating", 6)
    assert tables_in(report("--filter=mlp").stdout)["decode"][1]["SUBTOTAL"] == "40"
    assert "No op's name or type matches --filter 'conv'" in report("--filter=conv").stdout


def test_compare_takes_one_phase(machine):
    command = "scenarios generating 3"
    options = ("--runs=2", *FAULTS, "--metric=page-faults", "--by=block", command, command)
    compare = ("opstat", "compare", *options)
    both = machine.call(*compare, stdin=subprocess.DEVNULL).stdout
    assert re.search(r"^prefill .* 600 +600 ", both, re.M)
    one = machine.call(*compare, "--phase=decode", stdin=subprocess.DEVNULL).stdout
    assert re.search(r"^model.layers.\*.mlp.fc1 +Linear +20 +2 +2 ", one, re.M)


def test_a_block_unlike_its_twins_is_pointed_out(machine):
    def odd(factor):
        findings = machine.run("odd-block", factor, before=FAVOURED)["findings"]
        return [finding["op"] for finding in findings if finding["kind"] == "odd-block"]

    assert (odd(3), odd(1)) == (["ffn_up-5"], [])


def test_ops_that_cover_little_give_way_to_hot_code(machine):
    report = report_of(machine, "mostly-unmarked", 50, counting=())
    for text in (machine.table, report().stdout):
        assert re.search(r"Ops cover only <?\d% of the CPU time", text)
        assert "unmarked_runtime" in text and "Findings" not in text
    (process,) = processes_in(report("--format=json").stdout)
    assert process["coverage"]["small"] and process["findings"] == []
    assert process["coverage"]["cpu_ns"] == pytest.approx(500e6, rel=0.1)
    report_of(machine, "mostly-unmarked", 0, counting=())
    assert "Faults on every call: reorder" in machine.table
    assert re.search(r"Ops cover \S+ of the CPU time", machine.table)
