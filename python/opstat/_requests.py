"""A request's id, which follows its work through asyncio's tasks and into other threads.

The id is a context variable, and the header knows only threads. So the id is handed to the header
just before each inference: here, or by an adapter, which reads `in_use` and `labels`.
"""

from __future__ import annotations

import contextvars
import functools
import threading
from collections.abc import Callable
from typing import Any

from . import _tasks
from ._library import encoded, library
from ._region import Region

# A task inherits the labels around its start, and may start the next request's task in turn.
MOST_NESTED = 32


class Label:
    def __init__(self, id: bytes, for_threads: Label | None = None) -> None:
        self.id = id
        # It is emptied as the request ends, since a thread may go on to serve others.
        self._for_threads = for_threads

    @property
    def for_threads(self) -> Label:
        return self._for_threads or self


NO_LABEL = Label(b"")
labels: contextvars.ContextVar[tuple[Label, ...]]  # the innermost first
labels = contextvars.ContextVar("opstat.request", default=(NO_LABEL,))
in_use = False


def label_thread() -> None:
    if in_use:
        library.py_request(labels.get()[0].id)


class Request(Region):
    __slots__ = ("_id",)

    def __init__(self, id: bytes) -> None:
        self._id = id

    def __enter__(self) -> None:
        self._change((Label(self._id, Label(self._id)), *labels.get()[:MOST_NESTED]))

    def __exit__(self, *exception: object) -> None:
        label, *outer = labels.get()
        label.for_threads.id = b""
        self._change(tuple(outer) or (NO_LABEL,))

    def _change(self, now: tuple[Label, ...]) -> None:
        labels.set(now)
        # For runtimes that have no part in Python. In a task, it would label the other tasks too.
        library.py_request(now[0].id if _tasks.running_loop() is None else b"")


def follow_into_executors() -> None:
    """A ThreadPoolExecutor does not pass context variables on, nor does run_in_executor."""
    from concurrent.futures import ThreadPoolExecutor

    original: Any = ThreadPoolExecutor.submit

    def in_request(id: bytes, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with Request(id):
            return function(*args, **kwargs)

    @functools.wraps(original)
    def submit(self: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A subclass may send the function to another interpreter.
        if type(self) is ThreadPoolExecutor:
            function = functools.partial(in_request, labels.get()[0].id, function)
        return original(self, function, *args, **kwargs)

    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]


def follow_into_threads() -> None:
    original = threading.Thread.start

    @functools.wraps(original)
    def start(self: Any) -> None:
        label, run = labels.get()[0].for_threads, self.run

        def run_in_request() -> None:
            del self.run
            labels.set((label,))
            run()

        home = getattr(getattr(self, "_target", None), "__module__", None)
        if label.id and "run" not in vars(self) and home != "concurrent.futures.thread":
            self.run = run_in_request
        original(self)

    threading.Thread.start = start  # type: ignore[method-assign]


def request(id: object) -> Region:
    """Labels the inferences that this thread or task begins inside it with str(id).

    The label goes along into new tasks and threads, and into what a ThreadPoolExecutor is given.
    """
    global in_use
    if not in_use:
        in_use = True
        follow_into_executors()
        follow_into_threads()
    return Request(encoded(str(id)))
