"""Reads captures as flat rows, such as pandas.DataFrame takes. The opstat command does the work."""

import json
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any, Literal

Row = dict[str, Any]


def _lines(action: str, path: "str | os.PathLike[str]", *options: str) -> Iterator[bytes]:
    program = shutil.which("opstat")
    if program is None:
        raise FileNotFoundError("reading a capture needs the opstat command in PATH")
    with tempfile.TemporaryFile() as errors:
        command = [program, action, "--format=json", *options, os.path.abspath(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as reader:
            yield from reader.stdout or ()
        errors.seek(0)
        message = errors.read().decode(errors="backslashreplace").strip()
    if reader.returncode != 0:
        raise ValueError(message)
    if message:
        warnings.warn(message, stacklevel=3)


def read_calls(path: "str | os.PathLike[str]") -> Iterator[Row]:
    """One row for each call, as `opstat calls` prints them."""
    return map(json.loads, _lines("calls", path))


def read_inferences(
    path: "str | os.PathLike[str]",
    by: Literal["inference", "request"] = "inference",
    limit: int = 1000,
) -> list[Row]:
    """One row for each of the slowest inferences or requests of each process, slowest first."""
    if by not in ("inference", "request"):
        raise ValueError("by is inference or request")
    report = json.loads(b"".join(_lines("report", path, f"--by={by}", f"--limit={limit}")))
    return [
        {"pid": process["pid"], **row}
        for process in report["processes"]
        for row in process[f"{by}s"]
    ]


def read_ops(
    path: "str | os.PathLike[str]",
    by: Literal["layer", "block", "op"] = "layer",
    stage: Literal["all", "load", "first", "steady"] = "all",
    phase: "str | None" = None,
) -> list[Row]:
    """One row for each layer, block or op of each process, with its sums over the stage.

    With a phase, the sums and the number of inferences are of that phase alone.
    """
    if by not in ("layer", "block", "op") or stage not in ("all", "load", "first", "steady"):
        raise ValueError("by is layer, block or op, and stage is all, load, first or steady")
    options = [f"--by={by}"] if phase is None else [f"--by={by}", f"--phase={phase}"]
    rows = []
    for process in json.loads(b"".join(_lines("report", path, *options)))["processes"]:
        sums = {each["name"]: each for each in process["stages"]} | {"all": process}
        for op in sums.get(stage, {}).get(f"{by}s", ()):
            row = {"pid": process["pid"], "iterations": sums[stage].get("iterations")}
            row |= {key: op[key] for key in ("name", "type", "shape", "calls")}
            row |= {f"{key}_ns": ns for key, ns in op["time_ns"].items()}
            for event, counter in op["counters"].items():
                row[event] = counter.pop("self")
                row |= {f"{event}:{key}": value for key, value in counter.items()}
            rows.append(row)
    return rows
