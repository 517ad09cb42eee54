"""Asks objdump, and opstat's decoder, about the same bytes."""

import re
import subprocess

from tests.system.harness import PLAIN_BUILD

TOOLS = {"x86": "x86_64-linux-gnu-", "arm64": "aarch64-linux-gnu-"}


def instructions_in(listing):
    """The address, the mnemonic and the operands of each."""
    lines = re.findall(r"^ *([0-9a-f]+):\t(?:\{vex\} )?(\S+)\s*?(.*)$", listing, re.MULTILINE)
    return [(int(address, 16), mnemonic, rest.strip()) for address, mnemonic, rest in lines]


def objdump(architecture, *arguments):
    command = [TOOLS[architecture] + "objdump", "--no-show-raw-insn", *arguments]
    return subprocess.check_output(command, text=True)


def kernels_at(architecture, file, offsets):
    command = [PLAIN_BUILD / "test-bin/kernel-at", architecture, file]
    asked = "".join(f"{offset:x}\n" for offset in offsets)
    return subprocess.check_output(command, input=asked, text=True).splitlines()
