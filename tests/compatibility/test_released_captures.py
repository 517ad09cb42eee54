"""The release's captures give the JSON and CSV that the release printed for them."""

import csv
import io
import json
import math
import re
from typing import NamedTuple

import pytest

from tests.compatibility import released
from tests.system.harness import BUILD

OUTPUTS = released.outputs()


class Correction(NamedTuple):
    """A result that the release had wrong. Both patterns are regular expressions."""

    reason: str
    command: str
    place: str  # as differences() names it


CORRECTIONS = {
    "ratios-of-uncertain-counts": Correction(
        "A ratio is left out if its denominator's interval is over 50%. A miss rate was 147%.",
        r"^report hardware-sampled\.",
        r".*/100000/derived/(ipc|mpki|miss_rate)",
    ),
    "ratio-of-next-to-nothing": Correction(
        "The same, for an op whose scaled count of cache references may be nothing.",
        r"^report hardware-scaled\.",
        r".*/0/derived/miss_rate",
    ),
    "unknown-ratios-sort-last": Correction(
        "A thread was ranked by an IPC that cannot be known.",
        r"^report hardware\.opstat --sort=ipc",
        r"/processes/0/threads/.*",
    ),
    "intervals-of-scaled-counts": Correction(
        "Scaled counts had no interval.",
        r"^report hardware-scaled\.",
        r".*:error",
    ),
    "findings-from-uncertain-ratios": Correction(
        "A finding of many misses needs an MPKI whose interval is known.",
        r"^report hardware-scaled\.",
        r"/processes/0/findings",
    ),
    "simulated-between-ops": Correction(
        "Simulated counts between ops were labelled as sampled.",
        r"^report simulated\.",
        r"/\(between ops\)/.*:method",
    ),
}


def differences(old, new, place=""):
    """Yields each place where `new` lacks or changes something of `old`, with both values."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "(missing)"), f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            name = before.get("name", index) if isinstance(before, dict) else index
            yield from differences(before, after, f"{place}/{name}")
    elif isinstance(old, float) and isinstance(new, float):
        if not math.isclose(old, new, rel_tol=1e-12):  # the order of operations may change
            yield place, old, new
    elif type(old) is not type(new) or old != new:
        yield place, old, new


def csv_differences(old, new):
    (old_columns, *old_rows), (new_columns, *new_rows) = (
        csv.reader(io.StringIO(text)) for text in (old, new)
    )
    assert new_columns[: len(old_columns)] == old_columns
    before = [dict(zip(old_columns, row, strict=True)) for row in old_rows]
    after = [dict(zip(new_columns, row, strict=True)) for row in new_rows]
    # A comparison has lines for each metric, where a report has columns.
    metrics = {row.get("metric") for row in before}
    return differences(before, [row for row in after if row.get("metric") in metrics])


def json_differences(command, old, new):
    if command.startswith("calls"):
        return differences(*([*map(json.loads, text.splitlines())] for text in (old, new)))
    return differences(json.loads(old), json.loads(new))


@pytest.fixture(scope="module")
def changes():
    """By command: the differences between what it printed then and what it prints today."""
    known = {}

    def of(command):
        if command not in known:
            old_status, old = OUTPUTS[command]
            status, new = released.run(BUILD.absolute() / "bin/opstat", command)
            assert status == old_status
            is_csv = command.endswith("csv")
            found = csv_differences(old, new) if is_csv else json_differences(command, old, new)
            known[command] = list(found)
        return known[command]

    return of


def covers(correction, command, place):
    return re.search(correction.command, command) and re.fullmatch(correction.place, place)


@pytest.mark.parametrize("command", released.commands())
def test_output_is_the_released_one(changes, command):
    unexplained = [
        f"{place} was {old!r}, and is {new!r}"
        for place, old, new in changes(command)
        if not any(covers(each, command, place) for each in CORRECTIONS.values())
    ]
    assert not unexplained, "\n".join(unexplained)


@pytest.mark.parametrize("name", CORRECTIONS)
def test_each_correction_changes_something(changes, name):
    assert any(
        covers(CORRECTIONS[name], command, place)
        for command in OUTPUTS
        for place, *_ in changes(command)
    )
