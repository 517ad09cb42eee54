"""What the scenario `matmuls` reads from beyond a cache of 1 MB that evicts the oldest line."""

import pytest

ROWS, DEPTH, COLUMNS, TILE = 8, 512, 1024, 64
CACHE = 1 << 20
LEFT, RIGHT, PRODUCT = 4 * ROWS * DEPTH, 4 * DEPTH * COLUMNS, 4 * ROWS * COLUMNS
NEEDED = LEFT + RIGHT + PRODUCT


def traffic_with(tile):
    """Each row of the left matrix goes through a tile of the right one. If the tile does not fit
    the cache, its start is gone when the next row comes."""
    return LEFT + PRODUCT + RIGHT * (1 if 4 * tile * COLUMNS < CACHE else ROWS)


TRAFFIC = {"untiled": traffic_with(DEPTH), "tiled": traffic_with(TILE)}


def check_matmuls(process, method):
    for name, truth in TRAFFIC.items():
        op = process.ops[name]
        read = op["counters"]["dram-bytes"]
        print(f"{name}: {read['self'] / op['calls']:.0f} bytes a call, for {truth}")
        assert read["method"] == method
        assert read["self"] / op["calls"] == pytest.approx(truth, rel=0.05)
        assert op["derived"]["traffic"] == pytest.approx(truth / NEEDED, rel=0.05)
    (found,) = (each for each in process["findings"] if each["kind"] == "reads-again")
    assert (found["op"], found["figures"]["ops"]) == ("untiled", 1)
