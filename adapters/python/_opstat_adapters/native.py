"""The preloaded library. Calls keep the GIL, so that they change no order of threads."""

from __future__ import annotations

import ctypes
import os

PATH = os.path.normpath(os.path.join(__file__, "../../../libopstat-adapters.so"))
LAYER, KERNEL, OPAQUE = range(3)

library = ctypes.PyDLL(PATH)
begin = library.opstat_python_begin
end = library.opstat_python_end
inference_begin = library.opstat_python_inference_begin
inference_end = library.opstat_python_inference_end


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def define(name: str, kind: str, role: int = LAYER) -> int:
    return int(library.opstat_python_define(encoded(name), encoded(kind), role))


def detail(op: int, key: str, value: str) -> None:
    library.opstat_python_detail(op, encoded(key), encoded(value))


def runtime(name: str, version: str) -> None:
    library.opstat_python_runtime(encoded(name), encoded(version))
