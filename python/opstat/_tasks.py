"""Notices the regions of asyncio's tasks that overlap, which markers cannot tell apart."""

from __future__ import annotations

import sys
import threading
from typing import Any

from ._library import encoded, library

# By thread, for those that run an event loop: the task and the name of each open region.
open_regions: dict[int, list[tuple[object, str]]] = {}


def running_loop() -> Any:
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return find and find()


def enter(name: str) -> None:
    loop = running_loop()
    if loop is None:
        return
    task = sys.modules["asyncio"].current_task(loop)
    regions = open_regions.setdefault(threading.get_ident(), [])
    if regions and regions[-1][0] is not task:
        note = (
            f"{regions[-1][1]} was open across an await while other tasks were marked, so the "
            "figures of those tasks are wrong. Mark the parts between awaits, and put "
            "opstat.request round the whole."
        )
        library.py_note(encoded(note))
    regions.append((task, name))


def leave() -> None:
    thread = threading.get_ident()
    if regions := open_regions.get(thread):
        regions.pop()
        if not regions:
            del open_regions[thread]
