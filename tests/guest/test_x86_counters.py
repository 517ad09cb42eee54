"""Exact mode's cache misses against arithmetic, on each kind of PMU that counts rightly."""

import pytest

from tests.guest.x86 import Guest
from tests.system.harness import processes_in

RUN = """
run() { # NAME SCENARIO
  as_user "opstat run --format json --report $1.json $options -- scenarios $2"
  cat /sys/module/driver/parameters/rdpmcs >>rdpmcs
}
"""
# Markers take the cheaper way, so a slow read() makes it rdpmc.
SCRIPT = """
run read 'known-misses 10'
pmu read_ns=20000
run rdpmc 'known-misses 10'
pmu read_ns=20000 stale_page=1
run stale-page 'known-misses 10'
pmu watchdog=1
run watchdog 'known-misses 10'
pmu counters=1 read_ns=20000
run one-counter-iterations 'known-misses 40 1'
run one-counter 'known-misses 100'
run one-long-call front-loaded
pmu counters=1 watchdog=1
run one-counter-watchdog 'known-misses 40 1'

pmu read_ns=20000
systemctl stop opstatd
echo tsc >/sys/devices/system/clocksource/clocksource0/unbind_clocksource
systemctl start opstatd
run kernel-clock 'known-misses 10'
"""
# Another program moves it from one kind of core to the other, in the midst of its calls.
HYBRID_SCRIPT = """
while sleep 0.003; do
  pid=$(pidof scenarios) && taskset -p $((mask = mask == 1 ? 2 : 1)) $pid
done >moves 2>&1 &
run moving 'known-misses 100'
kill $!
options='--mode sampled'
run sampled 'neighbours 1 1000000 800000000 1' >truths
"""


@pytest.fixture(scope="module")
def results(kernel):
    files = Guest(kernel).run(RUN + SCRIPT)
    print(files["log"])
    return files


@pytest.fixture(scope="module")
def hybrid(kernel):
    return Guest(kernel, hybrid=True).run(RUN + "set +x" + HYBRID_SCRIPT)


def check_misses(report, methods=("exact",)):
    """Each op is named by its misses. Returns the ways in which the markers read."""
    (process,) = processes_in(report)
    assert process.mishaps == (0, 0, 0)
    for name, calls in process.calls.items():
        misses = process.ops[name]["counters"]["cache-misses"]
        off, interval = misses["self"] / calls - int(name), misses["error"] / calls
        print(f"{name:>6} is off by {off:+.1f} a call, {misses['method']} ±{interval:.1f}")
        assert misses["method"] in methods
        assert abs(off) <= 30 + interval
    return {thread["read_by"] for thread in process["threads"] if "read_by" in thread}


@pytest.mark.parametrize(
    ("run", "way"),
    [("read", "read"), ("rdpmc", "rdpmc"), ("stale-page", "rdpmc"), ("watchdog", "read")],
)
def test_known_misses(results, run, way):
    assert check_misses(results[f"{run}.json"]) == {way}


def test_markers_read_as_the_report_says(results):
    """The driver counts the rdpmc instructions. Each run tries a few, to see what they cost."""
    read, rdpmc, *_, before_last, last = map(int, results["rdpmcs"].split())
    assert read <= 16 and rdpmc - read >= 4 * 60
    assert check_misses(results["kernel-clock.json"]) == {"read"}
    assert last == before_last
    (process,) = processes_in(results["one-counter.json"])
    assert [thread["read_by"] for thread in process["threads"] if thread["tid"]] == ["read"]


@pytest.mark.parametrize("run", ["one-counter", "one-counter-iterations", "one-counter-watchdog"])
def test_events_that_take_turns_say_how_far_they_may_be_off(results, run):
    check_misses(results[f"{run}.json"], ("exact", "scaled"))
    (process,) = processes_in(results[f"{run}.json"])
    assert any("do not fit the PMU" in note for note in process["notes"])
    misses = process.ops["100000"]["counters"]["cache-misses"]
    assert misses["method"] == "scaled" and misses["error"] < 0.1 * misses["self"]


def test_one_uneven_call_that_is_multiplexed_claims_no_interval(results):
    (process,) = processes_in(results["one-long-call.json"])
    misses = process.ops["300000"]["counters"]["cache-misses"]
    assert misses["method"] == "scaled" and "error" not in misses


def test_calls_that_move_between_two_kinds_of_core(hybrid):
    assert hybrid["moves"].count("new affinity") >= 4
    # An interrupt between a marker's readings of the two kinds looks like time off the PMU.
    assert check_misses(hybrid["moving.json"], ("exact", "scaled")) == {"read"}
    (process,) = processes_in(hybrid["moving.json"])
    misses = process.ops["100000"]["counters"]["cache-misses"]
    assert misses["error"] < 0.01 * misses["self"]


def test_samples_from_two_kinds_of_core(hybrid):
    (process,) = processes_in(hybrid["sampled.json"])
    for op, truth in zip(("heavy", "quiet"), map(int, hybrid["truths"].split()), strict=True):
        misses = process.ops[op]["counters"]["cache-misses"]
        print(op, misses, truth)
        assert abs(misses["self"] - truth) <= 2 * misses["error"]
        assert op == "quiet" or misses["error"] < 0.1 * truth
