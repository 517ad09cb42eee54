"""The wheel in other systems: as an ordinary user, with no compiler and none of the checkout."""

import json
import shutil

import pytest

from tests.runtimes.stock import MINILM, PROGRAMS, ROOT, WHEELS
from tests.service.release.made import ROOTS, wheel
from tests.system.harness import NOBODY, SOURCE, needs_root, ordinary_user, processes_in

pytestmark = [pytest.mark.release, pytest.mark.patient]

PYTHONS = {"glibc-2.28": "/opt/3.11/bin/python", "debian-13": "python3"}
RUN = "opstat run --format=json --report=report.json --"


def inside(machine, root, script, python=None):
    """Runs the script after `pip install`. Only the machine's folder, at /mnt, can be written."""
    needs_root()
    ordinary_user()
    shutil.copy(wheel(), machine.folder)
    shared = {"downloads": ROOTS / "downloads", "pytorch": ROOT / "pytorch"}
    mounts = [f"mount --bind -o ro {ROOTS / root} {ROOTS / root}", f"cd {ROOTS / root}"]
    mounts += ["mount -t tmpfs tmp tmp", f"mount --bind {machine.folder} mnt"]
    mounts += [f"mount --rbind /{name} {name}" for name in ("dev", "proc", "sys")]
    mounts += [f"mount -m --bind -o ro {path} mnt/{name}" for name, path in shared.items()]
    enter = f"exec chroot --userspec={NOBODY}:{NOBODY} . /bin/env -i PATH=/usr/bin:/bin HOME=/mnt"
    steps = f"""cd /mnt; if command -v cc || command -v gcc; then exit 1; fi
        {python or PYTHONS[root]} -m venv --system-site-packages venv; . venv/bin/activate
        pip install --quiet --no-index opstat-*.whl; {script}"""
    outer = "; ".join([*mounts, f'{enter} sh -ec "$0"'])
    return machine.call("unshare", "--mount", "sh", "-ec", outer, steps).stdout


def reported(machine):
    (process,) = processes_in((machine.folder / "report.json").read_text())
    assert process.mishaps == (0, 0, 0) and process["total"]["page-faults"] > 0
    return process


@pytest.mark.parametrize("root", PYTHONS)
def test_onnx_runtime_from_pypi_gives_layers(machine, root):
    shutil.copy(PROGRAMS / "minilm.py", machine.folder / "infer.py")
    shutil.copyfile(MINILM, machine.folder / "model.onnx")
    script = f"""pip install --quiet --no-index --no-deps --find-links downloads onnxruntime numpy
        export ORT_DISABLE_TELEMETRY=1; {RUN} python infer.py model.onnx 3 --tokens=16 --profile"""
    nodes = json.loads(inside(machine, root, script))["ops"]
    process = reported(machine)
    marked = {f"{op['name']} {op['type']}": op["calls"] for op in process["ops"]}
    assert len(nodes) > 100 and nodes.items() <= marked.items()
    assert any("layer.5" in layer["name"] for layer in process["layers"])


@pytest.mark.parametrize("root", PYTHONS)
def test_the_readmes_script_gives_layers(machine, root):
    shutil.copy(SOURCE / "examples/infer.py", machine.folder)
    weights = "'timm/resnet18.a1_in1k', 'model.safetensors', cache_dir='hub'"
    machine.call(WHEELS, "-c", f"import huggingface_hub as h; h.hf_hub_download({weights})")
    machine.call("chown", "-R", NOBODY, "hub")
    script = f"USER=nobody HF_HUB_OFFLINE=1 HF_HUB_CACHE=hub {RUN} python infer.py"
    inside(machine, root, script, python="/mnt/pytorch/bin/python")
    layers = {layer["name"]: layer["calls"] for layer in reported(machine)["layers"]}
    assert layers["conv1"] == layers["layer4.1.conv2"] == layers["fc"] == 30


def test_the_oldest_python(machine):
    (machine.folder / "marked.py").write_text("import opstat\nwith opstat.op('mine'): pass")
    script = f"""python -m compileall -qf venv/lib/python3.9/site-packages/opstat
        python -m {RUN} python marked.py 2>&1; /lib64/libc.so.6"""
    printed = inside(machine, "glibc-2.28", script, python="/opt/3.9/bin/python")
    assert printed.startswith("GNU C Library") and "version 2.28" in printed
    assert reported(machine).calls == {"mine": 1}


def test_top_finds_the_systems_terminfo(machine):
    program = """import os, pty
def read(terminal, seen=[]):
    seen.append(os.read(terminal, 4096))
    if b"\\x1b[?1049h" in seen[-1]:
        os.write(terminal, b"q")
    return seen[-1]
exit(pty.spawn(["opstat", "top"], read) != 0)"""
    (machine.folder / "top.py").write_text(program)
    script = "TERM=xterm-256color opstat run -- python top.py </dev/null"
    assert "\x1b[?1049l" in inside(machine, "debian-13", script)  # it leaves the other screen
