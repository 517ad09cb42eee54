"""Hardware counts against arithmetic, on the kernel's own driver and an emulated PMU."""

from pathlib import Path

import pytest

from tests.guest.arm64 import run_in_guest
from tests.system.harness import kernels_of, processes_in

BOTH_WAYS = pytest.mark.parametrize("way", ["mrs", "read"])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files = run_in_guest(
        Path(__file__).with_name("arm64_counters.sh"), tmp_path_factory.mktemp("guest")
    )
    print(files["log"], files["turns.txt"], files["sampled.txt"], sep="\n")
    return files


def report(results, name):
    (process,) = processes_in(results[f"{name}.json"])
    assert process.mishaps == (0, 0, 0)
    return process


def check_exact(process, truths, part="self", threads=1):
    for op, truth in truths.items():
        counters = process.ops[op]["counters"]
        instructions, cycles = (
            counters[e][part] / process.calls[op] / threads for e in ("instructions", "cycles")
        )
        print(op, part, instructions - truth, cycles - 2 * truth)
        assert instructions == pytest.approx(truth, abs=10)
        assert cycles == pytest.approx(2 * truth, abs=20)


@BOTH_WAYS
def test_known_lengths_nested_across_sleeps_and_preemption(results, way):
    process = report(results, f"known-{way}")
    assert {thread.get("read_by") for thread in process["threads"] if thread["tid"]} == {way}
    check_exact(process, {str(n): n for n in (1000, 100_000, 10_000_000)})
    check_exact(process, {"outer": 3000, "inner": 5000, "sleeping": 4000, "woken": 2000})
    check_exact(process, {"outer": 8000}, "total")
    assert process.ops["10000000"]["time_ns"]["max"] > 1.2 * 20_000_000  # it was preempted
    assert process.ops["outer"]["counters"]["instructions"]["method"] == "exact"
    assert (
        process["outside_ops"]["instructions"]
        > process["marker_overhead"]["instructions"]
        > 5000 * 100
    )


def test_unoptimised_markers_are_taken_out_too(results):
    process = report(results, "unoptimised")
    # There the loop takes 10 instructions to set up.
    check_exact(process, {"1000": 1010, "100000": 100_010, "inner": 5010})


@BOTH_WAYS
def test_counters_that_wrap_at_32_bits(results, way):
    process = report(results, f"wrap-{way}")
    assert process.count("10000000", "instructions")[0] > 2**32
    check_exact(process, {"10000000": 10_000_000})


def test_openmp_workers_mark_themselves_and_are_exact(results):
    counter = report(results, "openmp").ops["region"]["counters"]["instructions"]
    print(counter)
    assert counter["method"] == "exact"
    # The adapter's own few instructions are among them.
    assert counter["workers"] / 10 / 2 == pytest.approx(1_000_000, abs=100)


@BOTH_WAYS
def test_helping_workers_are_as_exact(results, way):
    process = report(results, f"helping-{way}")
    check_exact(process, {"small": 1000, "large": 1_000_000}, "workers", threads=2)


def test_unmarked_workers_are_sampled(results):
    process = report(results, "sampled")
    for op, instructions in {"small": 10_000_000, "large": 30_000_000}.items():
        cycles = process.ops[op]["counters"]["cycles"]
        truth = 5 * 2 * 2 * instructions
        print(op, cycles["workers"] / truth, cycles, process.ops[op]["counters"]["instructions"])
        assert cycles["method"] == "sampled"
        assert cycles["workers"] == pytest.approx(truth, rel=0.03)
        assert abs(cycles["workers"] - truth) <= cycles["error"]


def test_short_ops_get_their_own_cycles_in_sampled_mode(results):
    process = report(results, "short-ops")
    truth = 2 * int(results["short-ops.txt"].split()[0])
    first, second = (process.ops[op]["counters"]["cycles"] for op in ("first", "second"))
    print(truth, first, second)
    assert abs(first["self"] - truth) <= first["error"] < 0.1 * truth
    assert second["self"] < 0.02 * truth


@pytest.mark.parametrize("name", ["turns-mrs", "turns-read", "multiplexed"])
def test_twelve_events_on_seven_counters(results, name):
    process = report(results, name)
    steady = [stage["ops"] for stage in process["stages"] if stage["name"] == "steady"]
    assert len(process["total"]) == 12
    for op in process["ops"] + sum(steady, []):
        truth = op["calls"] * {"long": 3_000_000, "short": 20_000}[op["name"]]
        shares = {
            e: c["self"] / truth / (2 if e[0] == "c" else 1) for e, c in op["counters"].items()
        }
        print(op["name"], min(shares.values()), max(shares.values()))
        assert shares == pytest.approx(dict.fromkeys(process["total"], 1), rel=0.02)
        assert {counter["method"] for counter in op["counters"].values()} == {"scaled"}
    for op in sum(steady, []):  # each call that an event had its turn in was exact
        truth = {"long": 3_000_000, "short": 20_000}[op["name"]]
        assert op["counters"]["i6"]["self"] / op["calls"] == pytest.approx(truth, abs=10)
    assert "2 turns" in process["notes"][0]


def test_raw_event_that_reads_0_is_not_a_count(results):
    process = report(results, "raw")
    assert list(process["total"]) == list(process.ops["loop"]["counters"]) == ["r11"]
    assert "stayed at 0" in process.event("r17")["reason"]


def test_spans_get_samples_and_the_call_around_them_its_reading(results):
    exact = report(results, "hindsight")
    assert exact.count("delegate", "instructions")[0] == pytest.approx(120e6, rel=0.001)
    assert exact.ops["long"]["counters"] == {}
    sampled = report(results, "spans")
    for op, cycles in (("short", 600e6), ("long", 1800e6)):
        counter = sampled.ops[op]["counters"]["cycles"]
        assert (counter["method"], counter["self"]) == ("sampled", pytest.approx(cycles, rel=0.05))


def test_ticks_are_cycles(results):
    ticks = [int(line.split(",")[2]) for line in results["ticks.csv"].splitlines()[1:]]
    assert ticks == [pytest.approx(200_000, abs=40)] * 2


@pytest.mark.parametrize("way", ["file", "generated"])
def test_the_kernels_of_stripped_and_generated_code(results, way):
    kernels = kernels_of(report(results, f"kernels-{way}"))
    assert kernels == {"floats": "neon f32", "integers": "dotprod int8", "adding": "none"}
