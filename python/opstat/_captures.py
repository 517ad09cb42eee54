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


def _lines(action: str, path: "str | os.PathLike[str]") -> Iterator[bytes]:
    program = shutil.which("opstat")
    if program is None:
        raise FileNotFoundError("reading a capture needs the opstat command in PATH")
    with tempfile.TemporaryFile() as errors:
        command = [program, action, "--format=json", os.path.abspath(path)]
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


def read_ops(
    path: "str | os.PathLike[str]",
    by: Literal["layer", "op"] = "layer",
    stage: Literal["all", "load", "first", "steady"] = "all",
) -> list[Row]:
    """One row for each layer or op of each process, with its sums over the stage."""
    if by not in ("layer", "op") or stage not in ("all", "load", "first", "steady"):
        raise ValueError("by is layer or op, and stage is all, load, first or steady")
    rows = []
    for process in json.loads(b"".join(_lines("report", path)))["processes"]:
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
