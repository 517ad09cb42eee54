"""The compiled header. Calls keep the GIL, so that a marker changes no order of threads."""

import ctypes
import importlib.util

_spec = importlib.util.find_spec("opstat._markers")
if _spec is None:
    raise ImportError("opstat's markers are not built: install the package with pip")

library = ctypes.PyDLL(_spec.origin)
library.py_work.argtypes = (ctypes.c_uint32, ctypes.c_uint64, ctypes.c_uint64)
library.py_current.restype = ctypes.c_uint64
library.py_help_begin.argtypes = library.py_help_end.argtypes = (ctypes.c_uint64,)


def encoded(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"opstat's names are str, not {type(text).__name__}")
    return text.replace("\0", r"\x00").encode(errors="backslashreplace")
