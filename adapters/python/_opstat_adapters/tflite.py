"""Gives every interpreter of TFLite or LiteRT the profiler of <opstat/tflite.h>."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
from typing import Any

PATH = os.path.normpath(os.path.join(__file__, "../../../libopstat-tflite.so"))


def address_in_runtime(extension: Any) -> Any:
    """Newer wheels have one library for all their extensions, which only call into it."""
    loaded, start = ctypes.CDLL(extension.__file__), "PyInit_" + extension.__name__.split(".")[-1]
    return getattr(loaded, "Wrapped_" + start, None) or loaded[start]


def output_names(interpreter: Any) -> list[bytes]:
    inner = interpreter._interpreter
    return [
        ", ".join(inner.TensorName(int(each), 0) for each in inner.NodeOutputs(node)).encode()
        for node in range(inner.NumNodes())
    ]


def tensors_of(interpreter: Any) -> bytes:
    """They tell two widths or precisions of one architecture apart."""
    inner = interpreter._interpreter
    inputs = (int(each) for node in range(inner.NumNodes()) for each in inner.NodeInputs(node))
    found = []
    for index in (each for each in inputs if each >= 0):
        found.append(inner.TensorSize(index, 0).tolist())
        with contextlib.suppress(ValueError):  # NumPy has no bfloat16
            found.append(inner.TensorType(index, 0))
    return repr(found).encode()


def mark_interpreters(module: Any) -> None:
    library = ctypes.PyDLL(PATH)
    library.opstat_tflite_find.restype = pointer = ctypes.c_void_p
    add_profiler = library.opstat_tflite_find(address_in_runtime(module._interpreter_wrapper))
    if not add_profiler:
        raise RuntimeError("its library has no symbol for Interpreter::AddProfiler")
    original = module.Interpreter.__init__

    @functools.wraps(original)
    def create(interpreter: Any, *args: Any, **kwargs: Any) -> None:
        original(interpreter, *args, **kwargs)
        try:
            names = output_names(interpreter)
            library.opstat_tflite_profile(
                pointer(add_profiler),
                pointer(interpreter._native_handle()),
                (ctypes.c_char_p * len(names))(*names),
                len(names),
                tensors_of(interpreter),
            )
        except Exception as error:  # the program must run on, whatever this model is like
            print(f"opstat: this interpreter's nodes are not marked: {error}", file=sys.stderr)

    module.Interpreter.__init__ = create
