"""`with opstat.profile() as p:` counts a block of a program that is already running."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Literal

from . import _captures
from ._adapters import late_adapters
from ._captures import Breakdown, Row, Stage
from ._library import library
from ._pages import View
from ._recorder import Recorder

_lock = threading.Lock()
_open_profile: Profile | None = None


class Profile:
    """Counts every thread of this process during a `with` block, and then holds the result."""

    def __init__(self, options: list[str]) -> None:
        self._options = options
        self._late: ModuleType | None = None
        self._recorder: Recorder | None = None
        self._keeps_link = True
        self._capture = b""
        self._why_empty = "this profile has not been used: put it in a `with` statement"

    def __enter__(self) -> Profile:
        global _open_profile
        with _lock:
            if _open_profile is not None:
                raise RuntimeError(
                    "another opstat.profile() is open. It counts every thread of the process, so "
                    "profiles can neither nest nor overlap"
                )
            _open_profile = self
        self._capture = b""
        self._why_empty = "this profile has no result until its `with` block has ended"
        try:
            has_started = self._start()
        except BaseException:
            self._stop()
            raise
        if not has_started:
            failure = self._stop() or "the daemon gave this process no room for its markers"
            self._capture, self._why_empty = b"", f"opstat.profile() cannot start: {failure}"
            raise RuntimeError(self._why_empty)
        return self

    def __exit__(self, *exception: object) -> None:
        if _open_profile is self and (failure := self._stop()):
            self._why_empty = f"opstat.profile() did not count its whole block: {failure}"
            warnings.warn(self._why_empty, RuntimeWarning, stacklevel=2)

    def _start(self) -> bool:
        self._keeps_link = True
        library.py_withdraw_notes(b"opstat.profile() ")
        self._late = late_adapters()
        if self._late:
            self._late.start()  # before the counting, of which it should be no part
        self._recorder = Recorder(self._options)
        daemon = self._recorder.wait_until_counting()
        if daemon is None:
            return False
        folder, is_shared = daemon
        # Adapters that come late cannot know which inference is a model's first.
        was_linked = library.py_open_window(folder, is_shared, self._late is not None)
        self._keeps_link = is_shared and bool(was_linked or not self._late)
        return bool(library.py_attach_in_window())

    def _stop(self) -> str:
        """Undoes as much as has been started, and returns what went wrong."""
        global _open_profile
        recorder, self._recorder, failure = self._recorder, None, ""
        self._why_empty = "this profile was interrupted"
        try:
            if self._late:
                self._late.stop()
                self._late.note_unmarked_runtimes()
        finally:
            try:
                library.py_close_window(self._keeps_link)
                if recorder:
                    self._capture, failure = recorder.finish()
            finally:
                library.py_close_idle_counters()
                _open_profile = None
        return failure

    def _leave_to_parent(self) -> None:
        self._why_empty = "this profile's result is in the process that began it"
        if self._late:
            self._late.stop(is_forked_child=True)
        library.py_close_window(False)
        if self._recorder:
            self._recorder.close_files()

    def _result(self) -> bytes:
        if not self._capture:
            raise RuntimeError(self._why_empty)
        return self._capture

    def __repr__(self) -> str:
        return repr(View("report", self._capture)) if self._capture else f"<{self._why_empty}>"

    def _repr_html_(self) -> str | None:
        return View("report", self._capture)._repr_html_() if self._capture else None

    def html(self) -> str:
        """The page, as one file that needs no network."""
        return View("report", self._result()).html()

    def ops(
        self,
        by: Breakdown = "layer",
        stage: Stage = "all",
        phase: str | None = None,
        *,
        each_phase: bool = False,
    ) -> list[Row]:
        """The rows of read_ops, for pandas. They have limits once the roofs are known."""
        rows, report = _captures.ops_and_report(self._result(), by, stage, phase, each_phase)
        if not rows:
            notes = (note for process in report["processes"] for note in process["notes"])
            warnings.warn(" ".join(["No op was marked here.", *notes]), stacklevel=2)
        elif "roofs" not in report:
            warnings.warn(
                "These rows have no limits, because this machine's roofs have not been measured. "
                "Call explain() or run `opstat roofs`, once.",
                stacklevel=2,
            )
        return rows

    def explain(self, by: Breakdown = "block") -> View:
        """Each layer against the machine's limits. It measures those if none are kept."""
        if "roofs" not in _captures.report_of(self._result(), "--limits", "--limit=1"):
            if _open_profile is not None:
                raise RuntimeError(
                    "explain() must measure this machine's roofs, which would disturb the profile "
                    "that is open: call it after that block"
                )
            _captures.output_of("roofs", None)
        return View("explain", self._result(), f"--by={by}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the capture, for `opstat report`, `opstat diff` and the read_ functions."""
        Path(path).write_bytes(self._result())


def profile(
    events: str | Iterable[str] | None = None, mode: Literal["exact", "sampled"] = "exact"
) -> Profile:
    """Counts the `with` block by layer. `events` and `mode` are -e and --mode of `opstat run`."""
    if mode not in ("exact", "sampled"):
        raise ValueError(f"mode is exact or sampled, not {mode!r}")
    options = [f"--mode={mode}"]
    if events:
        options.append(f"--events={events if isinstance(events, str) else ','.join(events)}")
    return Profile(options)


def _after_fork_in_child() -> None:
    global _lock, _open_profile
    inherited, _open_profile, _lock = _open_profile, None, threading.Lock()
    if inherited:
        inherited._leave_to_parent()


os.register_at_fork(after_in_child=_after_fork_in_child)
