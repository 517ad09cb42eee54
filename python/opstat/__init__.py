"""Marks ops for opstat, which counts CPU time, page faults and hardware events for each.

    with opstat.iteration():
        with opstat.op("tokenize"):
            ...

Run the program as `opstat run -- python program.py`. Without opstat the markers do nothing.
read_ops, read_inferences and read_calls give the rows of a capture, which `opstat run -o FILE`
writes. In a notebook or a program that is already running:

    with opstat.profile() as p:
        model(x)
    print(p)
"""

from ._captures import read_calls, read_inferences, read_ops
from ._pages import View
from ._profile import Profile, profile
from ._programs import get_include
from ._region import Region
from ._regions import Call, Op, current, helping, iteration, op, phase, tokens
from ._requests import request

__all__ = [
    "Call",
    "Op",
    "Profile",
    "Region",
    "View",
    "current",
    "get_include",
    "helping",
    "iteration",
    "op",
    "phase",
    "profile",
    "read_calls",
    "read_inferences",
    "read_ops",
    "request",
    "tokens",
]
