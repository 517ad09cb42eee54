"""Runs each case of a runtime in a child of its own, and prints one line of JSON for each."""

import json
import os
import resource
import sys
import warnings

CASES: list[object] = []


def case(function):
    CASES.append(function)
    return function


def run(with_profiler):
    """With `profile` as the argument, with_profiler(case) gives the calls that the runtime saw."""
    for each in CASES:
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        seen = {"case": each.__name__, "pid": os.getpid()}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            seen["result"] = with_profiler(each) if "profile" in sys.argv else repr(each())
        seen["warnings"] = [f"{w.filename}:{w.lineno} {w.message!r}" for w in caught]
        seen["peak_kb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps(seen), flush=True)
        os._exit(0)


def failure_of(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return repr(error)
    raise AssertionError("it did not fail")
