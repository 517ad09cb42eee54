"""Reads captures as flat rows, such as pandas.DataFrame takes. The opstat command does the work."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any, Literal, get_args

from ._programs import command

Row = dict[str, Any]
Breakdown = Literal["layer", "block", "op"]
Stage = Literal["all", "load", "first", "steady"]

WORK = ("flops", "bytes", "weight_bytes", "kv_cache_bytes", "activation_bytes")
LIMIT = ("bound", "level", "floor_ns", "share")


def _lines(
    action: str, capture: str | os.PathLike[str] | bytes | None, *options: str
) -> Iterator[bytes]:
    """The capture is a path, or with bytes the contents."""
    words = [str(command()), action, *options]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        if isinstance(capture, bytes):
            given.write(capture)
            given.seek(0)
            words.append("-")
        elif capture is not None:
            words.append(os.path.abspath(capture))
        stdin = given if isinstance(capture, bytes) else None
        with subprocess.Popen(words, stdin=stdin, stdout=subprocess.PIPE, stderr=errors) as reader:
            yield from reader.stdout or ()
        errors.seek(0)
        message = errors.read().decode(errors="backslashreplace").strip()
    if reader.returncode != 0:
        raise ValueError(message)
    if message:
        warnings.warn(message, stacklevel=3)


def output_of(action: str, capture: str | os.PathLike[str] | bytes | None, *options: str) -> bytes:
    return b"".join(_lines(action, capture, *options))


def report_of(capture: str | os.PathLike[str] | bytes, *options: str) -> Any:
    return json.loads(output_of("report", capture, "--format=json", *options))


def read_calls(path: str | os.PathLike[str]) -> Iterator[Row]:
    """One row for each call, as `opstat calls` prints them."""
    return map(json.loads, _lines("calls", os.fsdecode(path), "--format=json"))


def read_inferences(
    path: str | os.PathLike[str],
    by: Literal["inference", "request"] = "inference",
    limit: int = 1000,
) -> list[Row]:
    """One row for each of the slowest inferences or requests of each process, slowest first."""
    if by not in ("inference", "request"):
        raise ValueError("by is inference or request")
    report = report_of(os.fsdecode(path), f"--by={by}", f"--limit={limit}")
    return [
        {"pid": process["pid"], **row}
        for process in report["processes"]
        for row in process[f"{by}s"]
    ]


def _flattened(op: Any) -> Row:
    row = {key: op[key] for key in ("name", "type", "shape", "calls")}
    row |= {f"{key}_ns": ns for key, ns in op["time_ns"].items()}
    for event, counter in op["counters"].items():
        row[event] = counter.pop("self")
        row |= {f"{event}:{key}": value for key, value in counter.items()}
    row |= op["derived"]
    row |= {key: op.get("work", {}).get(key) for key in WORK}
    row |= {key: op.get("limit", {}).get(key) for key in LIMIT}
    isa = op.get("isa", {})
    return row | {
        "isa": isa.get("name"),
        "isa_type": isa.get("type"),
        "isa_share": isa.get("share"),
    }


def _phases_of(process: Any) -> list[str]:
    return list(dict.fromkeys(each["name"] for each in process["phase_totals"]))


def ops_and_report(
    capture: str | bytes, by: Breakdown, stage: Stage, phase: str | None, each_phase: bool
) -> tuple[list[Row], Any]:
    if by not in get_args(Breakdown) or stage not in get_args(Stage):
        raise ValueError("by is layer, block or op, and stage is all, load, first or steady")
    options = [f"--by={by}", "--limits", *([] if phase is None else ["--phase", phase])]
    report = report_of(capture, *options)
    phases = dict.fromkeys(name for each in report["processes"] for name in _phases_of(each))
    if each_phase and phase is None and any(phases):
        parts = (ops_and_report(capture, by, stage, name, False)[0] for name in phases)
        return [row for part in parts for row in part], report
    rows = []
    for process in report["processes"]:
        sums = {each["name"]: each for each in process["stages"]} | {"all": process}
        for op in sums.get(stage, {}).get(f"{by}s", ()):
            row = {"pid": process["pid"], "iterations": sums[stage].get("iterations")}
            rows.append(row | _flattened(op) | {"phase": phase})
    return rows, report


def read_ops(
    path: str | os.PathLike[str],
    by: Breakdown = "layer",
    stage: Stage = "all",
    phase: str | None = None,
    *,
    each_phase: bool = False,
) -> list[Row]:
    """One row for each layer, block or op of each process, with its sums over the stage.

    With a phase, the sums and the number of inferences are of that phase alone. With each_phase,
    the rows of each phase follow one another.
    """
    return ops_and_report(os.fsdecode(path), by, stage, phase, each_phase)[0]
