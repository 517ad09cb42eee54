"""Runs the commands of the README and of the walk-throughs, as they stand there."""

import re

import pytest

from tests.runtimes.stock import ROOT, SMOLLM2, TORCH
from tests.system.harness import SOURCE

# By a part of a block: what it must print.
EXPECTED = {
    "explain -- llama": [r"^ffn_up-\* +MUL_MAT .*% +\w+ ", r"^Ceiling: \S+ tokens/s"],
    "opstat run -- python": [r"^layer4.1.conv2 +conv2d ", r"^fill +memset "],
    "run --simulate": [r"^transpose +Transpose +1 +1\.1M ", r"^scale +Mul +1 +131k "],
    "run -- llama": [r"^decode +\S+ tokens/s ", r"^prefill ", r"^ffn_up-\* +MUL_MAT "],
    "--by type -- python": [r"^OP .* WAIT +PAR ", r"^batch_norm +20 "],
    "OMP_NUM_THREADS=1": [r"^conv2d +20 .*%", r"^avg_pool2d +1 "],
    "-DTILE": [r"^transpose +Transpose +1 .*%"],
    "compare --simulate": [r"^transpose .* -8\d\.\d% +±0% +fewer"],
    "--tail": [r"^attend +median of .*\n +slowest ", r"^reply .*\n.* off the CPU"],
}
# scripts/test is this run, and runs scripts/demo; tests/service installs the package and the wheel.
ELSEWHERE = ("scripts/demo", "scripts/package", "scripts/wheel")


def blocks_of(page):
    return re.findall(r"```sh\n(.*?)```", (SOURCE / page).read_text(), re.S)


BLOCKS = [
    block
    for block in blocks_of("README.md") + blocks_of("docs/walkthroughs.md")
    if not block.startswith(ELSEWHERE)
]


@pytest.fixture
def checkout(machine):
    for folder in ("examples", "include"):
        (machine.folder / folder).symlink_to(SOURCE / folder)
    (machine.folder / "build").mkdir()
    (machine.folder / "build/bin").symlink_to(machine.installed / "bin")
    python = machine.folder / "build/python"
    python.write_text(f'#!/bin/sh\nexec {TORCH} "$@"\n')
    python.chmod(0o755)
    (machine.folder / "build/llama-completion").symlink_to(ROOT / "llama/bin/llama-completion")
    (machine.folder / "smollm2.gguf").symlink_to(SMOLLM2)
    machine.env["PATH"] = f"{python.parent}:{machine.env['PATH']}"
    return machine


@pytest.mark.patient
def test_blocks_print_what_the_pages_show(checkout):
    assert len(BLOCKS) == len(EXPECTED)
    for block in BLOCKS:
        (part,) = (part for part in EXPECTED if part in block)
        if part == "--tail":
            checkout.start_daemon(mode=None)
        output = checkout.call("bash", "-ec", f"exec 2>&1\n{block}").stdout
        for pattern in EXPECTED[part]:
            assert re.search(pattern, output, re.M), output
