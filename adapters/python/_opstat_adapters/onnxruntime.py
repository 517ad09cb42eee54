"""Gives every session opstat's provider, and has every run profiled, as c_api.cpp does for C++."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
import weakref
from typing import Any, Callable

from . import native, patches

PROVIDER = "OpstatExecutionProvider"

# Where each way of running takes its RunOptions.
RUNS = {
    "run": 2,
    "run_async": 4,
    "run_with_iobinding": 1,
    "run_with_ort_values": 2,
    "run_with_ortvaluevector": 0,
}
ASYNCHRONOUS = RUNS["run_async"]

enter_run, leave_run = native.built_in(b"enter_run"), native.built_in(b"leave_run")
# The ids of the sessions that the program does not profile itself.
to_profile: set[int] = set()
# And of all that were made while this adapter was in.
seen: set[int] = set()

TOO_EARLY = (
    "opstat.profile() cannot mark an ONNX Runtime session that was made outside its blocks, so "
    "that session's nodes are missing. Make the InferenceSession inside a block; later blocks then "
    "mark it too."
)


def add_for_life(ids: set[int], session: Any) -> None:
    ids.add(id(session))
    weakref.finalize(session, ids.discard, id(session))


def wrap(owner: Any, name: str, wrapper: Callable[..., Any], replace: Any = setattr) -> None:
    """The wrapper gets the original method, and then its arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    replace(owner, name, method)


class Adapter:
    def __init__(self, runtime: Any) -> None:
        self.runtime = runtime
        self.registered = False
        self.creating = threading.local()
        self.usual_options = runtime.RunOptions()
        self.profiled_options: weakref.WeakSet[Any] = weakref.WeakSet()

    def profiled(self, options: Any) -> Any:
        if isinstance(options, self.runtime.RunOptions) and options not in self.profiled_options:
            # An object of pybind11's starts with the address of the one that it stands for.
            inner = ctypes.c_void_p.from_address(id(options) + object.__basicsize__)
            native.library.opstat_onnxruntime_profile(inner)
            self.profiled_options.add(options)
        return options

    def create(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
        path, contents = session._model_path, session._model_bytes or b""
        native.library.opstat_onnxruntime_expect(
            os.fsencode(path) if path else None, contents, ctypes.c_size_t(len(contents))
        )
        # The inner session's copy of the options does not say this.
        self.creating.has_providers = bool(
            session._sess_options and session._sess_options.has_providers()
        )
        return original(session, *args, **kwargs)

    def initialize(
        self, original: Any, session: Any, providers: Any, options: Any, *more: Any
    ) -> Any:
        add_for_life(seen, session)
        try:
            # Any provider in this list would replace those of the options.
            if not providers and getattr(self.creating, "has_providers", True):
                raise RuntimeError(
                    "its SessionOptions have providers; name them in providers= instead"
                )
            if not self.registered:
                self.runtime.register_execution_provider_library("opstat-python", native.PATH)
                self.registered = True
                if patches.are_temporary:
                    hide_provider(self.runtime)
        except Exception as error:
            print(
                f"opstat: this ONNX Runtime session's nodes are not marked: {error}",
                file=sys.stderr,
            )
            return original(session, providers, options, *more)
        # A session that the program profiles calls the profiler anyway.
        if not session.session_options.enable_profiling:
            add_for_life(to_profile, session)
        if PROVIDER in providers:
            return original(session, providers, options, *more)
        return original(session, [*providers, PROVIDER], [*options, {}], *more)

    def end_profiling(self, original: Any, session: Any) -> Any:
        """The program's own profile is over, so later runs need ours."""
        if id(session) in seen:
            add_for_life(to_profile, session)
        return original(session)

    def wrap_run(self, owner: Any, name: str) -> None:
        """A run pushes Python's objects out of the caches, so the wrapper touches few of them."""
        original, place = getattr(owner, name), RUNS[name]

        @functools.wraps(original)
        def run(session: Any, *args: Any) -> Any:
            native.follow_request()
            is_ours = (number := id(session)) in to_profile and place < len(args)
            if not is_ours and number not in seen:
                native.note(TOO_EARLY)
            may_skip = is_ours and args[place] is None and place != ASYNCHRONOUS
            size = 0
            if may_skip and place > 1 and type(args[1]) is dict:
                for first in args[1].values():
                    size = first.size if type(first).__name__ == "ndarray" else 0
                    break
            try:
                if enter_run(number, size, may_skip) and is_ours:
                    given = self.usual_options if args[place] is None else args[place]
                    args = (*args[:place], self.profiled(given), *args[place + 1 :])
                return original(session, *args)
            finally:
                leave_run()

        patches.replace(owner, name, run)


adapter_for = functools.cache(Adapter)


def mark_sessions(runtime: Any) -> None:
    if tuple(map(int, runtime.__version__.split(".")[:2])) < (1, 25):
        raise RuntimeError(f"it is {runtime.__version__}, and opstat needs 1.25 or later")
    if type(runtime.RunOptions).__name__ != "pybind11_type":
        raise RuntimeError("its classes are not pybind11's, as those of 1.25 to 1.32 are")
    adapter = adapter_for(runtime)
    session = runtime.capi._pybind_state.InferenceSession
    wrap(runtime.InferenceSession, "_create_inference_session", adapter.create, patches.replace)
    wrap(session, "initialize_session", adapter.initialize, patches.replace)
    wrap(session, "end_profiling", adapter.end_profiling, patches.replace)
    for name in RUNS:
        adapter.wrap_run(session, name)
    if not patches.are_temporary:
        hide_provider(runtime)


def hide_provider(runtime: Any) -> None:
    """Programs compare these with what they asked for. This lasts, as the provider does."""
    session = runtime.capi._pybind_state.InferenceSession
    for owner in (runtime, runtime.capi._pybind_state):
        wrap(
            owner,
            "get_available_providers",
            lambda get: [name for name in get() if name != PROVIDER],
        )
    wrap(
        runtime, "get_ep_devices", lambda get: [each for each in get() if each.ep_name != PROVIDER]
    )
    wrap(session, "get_providers", lambda get, own: [name for name in get(own) if name != PROVIDER])
    wrap(
        session,
        "get_provider_options",
        lambda get, own: {name: value for name, value in get(own).items() if name != PROVIDER},
    )
