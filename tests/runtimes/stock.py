"""Where scripts/install-runtimes puts the runtimes, and what the tests of all of them check."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from tests.system.harness import SOURCE, sum_of

ROOT = SOURCE / ".cache/runtimes"
PROGRAMS = SOURCE / "tests/runtimes/programs"
# Another Python tries another build, such as the makers' wheel.
TORCH = Path(os.environ.get("OPSTAT_TEST_PYTORCH", ROOT / "pytorch/bin/python"))
WHEELS = Path(os.environ.get("OPSTAT_TEST_ONNXRUNTIME", ROOT / "wheels/bin/python"))
MINILM = ROOT / "models/minilm.onnx"
SMOLLM2 = ROOT / "models/smollm2.gguf"
# The kinds of advice, each of which is a case of programs/ailing.py.
ADVICE = (
    "older-instructions",
    "emulated-type",
    "denormals",
    "reorders",
    "tiny-ops",
    "saturated-bandwidth",
    "too-many-threads",
    "new-memory",
)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def compile_against(source, target, includes, libraries, *flags):
    """With the C++ library that the runtime has beside it, which is newer than the compiler's."""
    folders = {library.parent for library in libraries}
    command = ["g++", "-std=c++20", "-O1", PROGRAMS / source, "-o", target, *flags, *libraries]
    command += [f"-isystem{folder}" for folder in includes]
    command += [f"-Wl,-rpath,{folder}" for folder in folders]
    subprocess.run([*command, "-Wl,--allow-shlib-undefined,--disable-new-dtags"], check=True)
    return target


def compile_decoder(target, *flags):
    libraries = [ROOT / f"llama/lib/lib{name}.so" for name in ("llama", "ggml", "ggml-base")]
    return compile_against("decode.cpp", target, [ROOT / "llama/include"], libraries, *flags)


def answer(machine, *command):
    """What a program prints when it runs without opstat."""
    return json.loads(machine.call(*command).stdout)


def marking(machine, *command, **more):
    """The one process with markers, in which nothing is lost."""
    (process,) = (each for each in machine.run_all(*command, **more) if each["calls"])
    assert process.mishaps == (0, 0, 0)
    return process


def explained(machine: Any, *command: object, under: tuple[str, ...] = ()) -> tuple[Any, Any]:
    """The process with the most calls, and the roofs. `under` is a command that runs opstat."""
    options = ("--format=json", "--report=explained.json")
    machine.call(*under, "opstat", "explain", *options, "--", *command)
    report = json.loads((machine.folder / "explained.json").read_text())
    return max(report["processes"], key=lambda process: process["calls"]), report["roofs"]


def advice_in(process: Any) -> dict[str, Any]:
    return {each["kind"]: each for each in process["advice"]}


def named_share(process, leaving_out=0):
    """Of the CPU time in the steady inferences, what lands on a named op or its waiting."""
    steady = process.stage("steady")
    named = (op for op in steady["ops"] if op["role"] != "opaque")
    in_named = sum(op["counters"]["task-clock"]["self"] for op in named)
    share = in_named / (steady["total"]["task-clock"] - leaving_out)
    print(f"{share:.1%} of the CPU time is named")
    return share


def share_with_work(process):
    """Of the layers' CPU time in the steady inferences, that of the layers whose work is known."""
    layers = process.stage("steady")["layers"]
    share = sum_of([row for row in layers if "work" in row], "task-clock") / sum_of(
        layers, "task-clock"
    )
    print(f"{share:.1%} of the CPU time has known work")
    return share


def work_in(rows, part):
    """Over all calls of the rows that have work."""
    return sum(row["work"].get(part, 0) * row["calls"] for row in rows if "work" in row)


def beside_another_library(machine):
    machine.env["LD_PRELOAD"] = str(machine.installed / "test-bin/libplugin.so")
