"""The package for any Python, without pip. Its one compiled file uses nothing of Python's."""

import shutil
import subprocess

from tests.system.harness import SOURCE


def give_package(machine):
    """Puts it on the machine's PYTHONPATH. It is built once, beside the programs."""
    folder = machine.installed / "package"
    if not folder.exists():
        package = shutil.copytree(SOURCE / "python/opstat", folder / "opstat")
        command = ["cc", "-O1", "-shared", "-fPIC", "-pthread", "-I", SOURCE / "include"]
        subprocess.run([*command, package / "markers.c", "-o", package / "_markers.so"], check=True)
    machine.env["PYTHONPATH"] = str(folder)
