"""A request's id, which follows its work through asyncio's tasks and into thread pools.

The id is a context variable, and the header knows only threads. So the id is handed to the header
just before each inference: here, or by an adapter, which reads `in_use` and `innermost`.
"""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _tasks
from ._library import encoded, library
from ._region import Region


class Label(NamedTuple):
    id: bytes
    outer: Label | None


NO_LABEL = Label(b"", None)
innermost = contextvars.ContextVar("opstat.request", default=NO_LABEL)
in_use = False


def label_thread() -> None:
    if in_use:
        library.py_request(innermost.get().id)


class Request(Region):
    __slots__ = ("_id",)

    def __init__(self, id: bytes) -> None:
        self._id = id

    def __enter__(self) -> None:
        self._change(Label(self._id, innermost.get()))

    def __exit__(self, *exception: object) -> None:
        self._change(innermost.get().outer or NO_LABEL)

    def _change(self, label: Label) -> None:
        innermost.set(label)
        # For runtimes that have no part in Python. In a task, it would label the other tasks too.
        library.py_request(label.id if _tasks.running_loop() is None else b"")


def follow_into_executors() -> None:
    """A ThreadPoolExecutor does not pass context variables on, nor does run_in_executor."""
    from concurrent.futures import ThreadPoolExecutor

    original = ThreadPoolExecutor.submit

    def in_request(id: bytes, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with Request(id):
            return function(*args, **kwargs)

    @functools.wraps(original)
    def submit(self: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A subclass may send the function to another interpreter.
        if (id := innermost.get().id) and type(self) is ThreadPoolExecutor:
            function = functools.partial(in_request, id, function)
        return original(self, function, *args, **kwargs)

    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign,assignment]


def request(id: object) -> Region:
    """Labels the inferences that this thread or task begins inside it with str(id).

    The label goes along into new tasks, and into what is submitted to a ThreadPoolExecutor.
    """
    global in_use
    if not in_use:
        in_use = True
        follow_into_executors()
    return Request(encoded(str(id)))
