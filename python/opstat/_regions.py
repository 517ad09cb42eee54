"""Ops, inferences, phases and help. Each is a context manager and a decorator."""

from __future__ import annotations

import functools
import sys
import threading
from typing import Any, NewType, overload

from . import _requests, _tasks
from ._library import encoded, library
from ._region import Function, Region

Call = NewType("Call", int)

_begin, _end = library.py_begin, library.py_end
_modules = sys.modules


class Op(Region):
    """Each use is one call. It may be used by several threads at once, and inside itself."""

    __slots__ = ("_handle", "_name")

    def __init__(self, name: str, type: str = "") -> None:
        self._handle: int = library.py_define(encoded(name), encoded(type))
        self._name = f"The op '{name[:60]}'"

    def __enter__(self) -> None:
        if "asyncio" in _modules:
            _tasks.enter(self._name)
        _begin(self._handle)

    def __exit__(self, *exception: object) -> None:
        _end(self._handle)
        if _tasks.open_regions:
            _tasks.leave()

    def detail(self, key: str, value: str) -> Op:
        """Describes the op. The table shows the value of "Input 0" as its shape."""
        library.py_detail(self._handle, encoded(key), encoded(value))
        return self

    def work(self, flops: int, bytes: int) -> Op:
        """States the floating-point operations, and the bytes read and written, of one call."""
        if not (0 <= flops < 2**64 and 0 <= bytes < 2**64):
            raise ValueError(f"flops and bytes are from 0 to 2**64 - 1, not {flops} and {bytes}")
        library.py_work(self._handle, int(flops), int(bytes))
        return self


_known_op = functools.lru_cache(maxsize=4096)(Op)


@overload
def op(name: str, type: str = "") -> Op: ...
@overload
def op(name: Function) -> Function: ...
def op(name: Any, type: str = "") -> Any:
    """The op with this name and type. As a bare decorator, it is named after the function."""
    if callable(name):
        return Op(getattr(name, "__qualname__", repr(name)))(name)
    return _known_op(name, type)


class Inference(Region):
    __slots__ = ()

    def __enter__(self) -> None:
        _tasks.enter("An inference")
        _requests.label_thread()
        library.py_iteration_begin()

    def __exit__(self, *exception: object) -> None:
        library.py_iteration_end()
        _tasks.leave()


@overload
def iteration() -> Region: ...
@overload
def iteration(function: Function) -> Function: ...
def iteration(function: Any = None) -> Any:
    """One inference. Inferences do not nest, and they replace those that an adapter would mark."""
    return Inference() if function is None else Inference()(function)


class OpenPhases(threading.local):
    def __init__(self) -> None:
        self.names = [b""]


_phases = OpenPhases()


class Phase(Region):
    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = encoded(name)

    def __enter__(self) -> None:
        _tasks.enter("A phase")
        _phases.names.append(self._name)
        library.py_phase(self._name)

    def __exit__(self, *exception: object) -> None:
        del _phases.names[max(len(_phases.names) - 1, 1) :]
        library.py_phase(_phases.names[-1])
        _tasks.leave()


def phase(name: str) -> Region:
    """Labels what this thread does inside it, such as "prefill" or "decode"."""
    return Phase(name)


def tokens(count: int) -> None:
    """Inside an inference: adds to the tokens that it processes in this thread's phase."""
    if not 0 <= count < 2**31:
        raise ValueError(f"tokens are from 0 to 2**31 - 1, not {count}")
    library.py_tokens(int(count))


def current() -> Call:
    """This thread's innermost open call, to hand to the threads that will work for it."""
    return Call(library.py_current())


class Help(Region):
    __slots__ = ("_call",)

    def __init__(self, call: Call) -> None:
        self._call = call

    def __enter__(self) -> None:
        library.py_help_begin(self._call)

    def __exit__(self, *exception: object) -> None:
        library.py_help_end(self._call)


def helping(call: Call) -> Region:
    """Work that a pool's thread does for a call. It adds counts to that, and no call."""
    return Help(call)
