"""The preloaded library. Calls keep the GIL, so that they change no order of threads."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any, Callable

PATH = os.path.normpath(os.path.join(__file__, "../../../libopstat-adapters.so"))
LAYER, KERNEL, OPAQUE = range(3)

library = ctypes.PyDLL(PATH)
inference_begin = library.opstat_python_inference_begin
inference_end = library.opstat_python_inference_end
phase = library.opstat_python_phase
has_budget = bool(library.opstat_python_has_budget())
in_call, in_phase = library.opstat_python_in_call, library.opstat_python_in_phase


def built_in(name: bytes) -> Callable[..., Any]:
    python, pointer = ctypes.pythonapi, ctypes.c_void_p
    library.opstat_python_method.restype = pointer
    method = library.opstat_python_method(name, python.PyLong_AsVoidPtr, python.Py_IncRef)
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, pointer, ctypes.py_object, pointer)
    function: Callable[..., Any] = prototype(("PyCFunction_NewEx", python))(method, None, None)
    return function


begin, end = built_in(b"begin"), built_in(b"end")
knows_tensor_objects = False


def learn_tensor_objects(tensor: Any) -> None:
    """Finds the word of a tensor's object that points to its c10::TensorImpl, for begin()."""
    global knows_tensor_objects
    knows_tensor_objects = True
    words = list((ctypes.c_size_t * 6).from_address(id(tensor)))
    if tensor._cdata in words:
        library.opstat_python_tensor_word(words.index(tensor._cdata))


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def define(name: str, kind: str, role: int = LAYER) -> int:
    return int(library.opstat_python_define(encoded(name), encoded(kind), role))


def detail(op: int, key: str, value: str) -> None:
    library.opstat_python_detail(op, encoded(key), encoded(value))


def note(text: str) -> None:
    library.opstat_python_note(encoded(text))


def follow_request() -> None:
    """Before an inference: gives the thread the id that opstat.request has given its task."""
    requests = sys.modules.get("opstat._requests")
    if requests is not None and requests.in_use:
        library.opstat_python_request(requests.labels.get()[0].id)


def runtime(name: str, version: str) -> None:
    library.opstat_python_runtime(encoded(name), encoded(version))
