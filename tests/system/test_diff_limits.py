"""The kernels and bounds that `diff` and `compare` name, with roofs that the test makes up.

tests/client/limit_change_test.cpp has the cases that are too close to call.
"""

import csv
import json
import platform
import re

from tests.system.test_explain import HIGH, LOW, keep_roofs

VECTORS = {"x86_64": "sse f32", "aarch64": "neon f32"}[platform.machine()]
HEADING = "Kernels and bounds that changed"


def record(machine, name, *arguments):
    machine.call("opstat", "run", "-o", name, "scenarios", "scaling", *arguments)


def changes(machine, *command):
    ops = json.loads(machine.call("opstat", *command, "--format=json").stdout)["ops"]
    assert {op["name"] for op in ops} == {"scale", "same"}
    return {
        (op["name"], key): (op[key]["old"], op[key]["new"])
        for op in ops
        for key in ("kernel", "bound")
        if key in op
    }


def test_compare_names_a_vectorised_op_and_measures_no_roofs(machine):
    commands = ("scenarios scaling 1 256", "scenarios scaling 4 98304")
    found = changes(machine, "compare", "--runs=2", "-o", "runs", *commands)
    assert found == {("scale", "kernel"): ("scalar f32", VECTORS)}
    assert not (machine.folder / "cache").exists()

    # A byte has half a FLOP, which takes longer than the byte does from L2, but not from DRAM.
    keep_roofs(machine, gops=LOW, gbps=LOW)
    sides = ("diff", "runs/old", "runs/new")
    assert changes(machine, *sides) == found | {("scale", "bound"): ("compute", "DRAM")}
    table = machine.call("opstat", *sides).stdout.split(HEADING)[1]
    assert re.search(f"^scale +Loop +scalar f32 -> {VECTORS} +compute -> DRAM$", table, re.M)
    assert "same" not in table
    markdown = machine.call("opstat", *sides, "--format=markdown").stdout
    assert f"| scale | Loop | scalar f32 -&gt; {VECTORS} | compute -&gt; DRAM |" in markdown
    lines = list(csv.reader(machine.call("opstat", *sides, "--format=csv").stdout.splitlines()))
    assert lines[0][11:] == ["estimated", "old_kernel", "new_kernel", "old_bound", "new_bound"]
    assert {(line[0], *line[12:]) for line in lines[1:] if any(line[12:])} == {
        ("scale", "scalar f32", VECTORS, "compute", "DRAM")
    }

    alike = ("diff", "runs/old/001.opstat", "runs/old/002.opstat")
    assert changes(machine, *alike) == {}
    assert HEADING not in machine.call("opstat", *alike).stdout
    (machine.folder / "runs/new/001.opstat").rename(machine.folder / "runs/old/003.opstat")
    assert changes(machine, *sides) == {}


def test_data_that_leaves_the_caches_changes_the_bound_and_new_roofs_do_not(machine):
    keep_roofs(machine, gops=HIGH, gbps=LOW)
    record(machine, "small", 4, 256)
    record(machine, "large", 4, 128 << 10)
    assert changes(machine, "diff", "small", "large") == {("scale", "bound"): ("L2", "DRAM")}

    keep_roofs(machine, gops=HIGH, gbps=HIGH)
    record(machine, "later", 4, 96 << 10)
    assert re.search("^scale .* latency", machine.call("opstat", "explain", "later").stdout, re.M)
    assert changes(machine, "diff", "large", "later") == {}
