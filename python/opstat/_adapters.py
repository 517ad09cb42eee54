"""Finds the part of the adapters that hooks a running interpreter. It comes with the command."""

from __future__ import annotations

import ctypes
import functools
import importlib
import importlib.util
import sys
from types import ModuleType

from ._programs import command

PACKAGE = "_opstat_adapters"


@functools.cache
def late_adapters() -> ModuleType | None:
    """None if the process has had the adapters from its start, as under `opstat run`."""
    if PACKAGE in sys.modules or hasattr(ctypes.CDLL(None), "opstat_python_define"):
        return None
    folder = command().parent.parent / "lib/opstat/python" / PACKAGE
    spec = importlib.util.spec_from_file_location(PACKAGE, folder / "__init__.py")
    if spec is None or not (folder / "late.py").is_file():
        raise FileNotFoundError(f"{command()} is too old for opstat.profile(), or lacks {folder}")
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    try:
        return importlib.import_module(f"{PACKAGE}.late")
    except BaseException:
        del sys.modules[PACKAGE]
        raise
