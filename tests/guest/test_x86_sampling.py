"""The service's sampled counts against arithmetic. `bench/run --sampling` has the long run."""

import pytest

from tests.guest.x86 import Guest
from tests.system.harness import processes_in

# PMU, instructions a call, on a pool. With SLOWNESS they are calls of 50 us and 100 ms.
NEIGHBOURS = {"short": ("", 6250, 0), "long-on-a-pool": ("intel=1", 12_500_000, 1)}
SLOWNESS = 3
FUNCTIONS = """
run() { # NAME SCENARIO
  as_user "opstat run --mode sampled --format json --report $1.json -- scenarios $2" >$1.txt
}
served() { # the same for a program that the service only finds
  as_user "scenarios $2" &
  wait $!
  as_user "opstat report --format json" >$1.json
}
"""
NEIGHBOURS_SCRIPT = "\n".join(
    f"pmu {pmu}; run {name} 'neighbours 1 {call} 750000000 {pool}'"
    for name, (pmu, call, pool) in NEIGHBOURS.items()
)
SCRIPT = """
pmu counters=1
run multiplexed 'neighbours 1 125000 250000000 0'
pmu
served thread-each 'thread-each 400 500 1000'
as_user 'opstat run --format json --report thread-each-exact.json \
  -- scenarios thread-each 100 500 1000'
run helped 'thread-each 30 500 1000 1'
run one-stays 'one-stays 25'

sysctl -w kernel.perf_event_max_sample_rate=500
sleep 1
run limited 'neighbours 1 125000 250000000 0'
"""


def results_of(kernel, script):
    files = Guest(kernel, slowness=SLOWNESS).run(FUNCTIONS + script)
    print(files["log"])
    return files


@pytest.fixture(scope="module")
def neighbours(kernel):
    return results_of(kernel, NEIGHBOURS_SCRIPT)


@pytest.fixture(scope="module")
def results(kernel):
    return results_of(kernel, SCRIPT)


def truths_of(results, name):
    return zip(("heavy", "quiet"), map(int, results[f"{name}.txt"].split()), strict=True)


def check_neighbours(results, name):
    """Returns each op's interval as a share of its misses."""
    (process,) = processes_in(results[f"{name}.json"])
    intervals = {}
    for op, truth in truths_of(results, name):
        misses = process.ops[op]["counters"]["cache-misses"]
        intervals[op] = misses["error"] / truth
        print(f"{op} is off by {misses['self'] / truth - 1:+.1%}, ±{intervals[op]:.1%}")
        assert abs(misses["self"] - truth) <= 2 * misses["error"]
    return intervals


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_a_quiet_op_beside_a_heavy_one_after_a_burst(neighbours, name):
    assert check_neighbours(neighbours, name)["quiet"] <= 0.15


@pytest.mark.release
def test_a_count_that_is_sampled_and_multiplexed_has_its_interval(results):
    assert check_neighbours(results, "multiplexed")["heavy"] < 0.25


@pytest.mark.release
def test_a_low_limit_on_samples_leaves_the_totals_whole_or_marked(results):
    (limited,) = processes_in(results["limited.json"])
    for op, truth in truths_of(results, "limited"):
        misses = limited.ops[op]["counters"]["cache-misses"]
        print(op, misses, truth)
        if "partial_calls" in misses:  # Linux throttled the counter during those
            assert misses["partial_calls"] < limited.calls[op] / 10
            assert "cache-misses" in limited["total_partial"]
        else:
            assert abs(misses["self"] - truth) <= 2 * misses["error"]
    truth = 250_000_000 * 1.1  # with the lull and the burst
    print(limited["total"], limited["total_partial"])
    assert (
        limited["total"]["instructions"] > 0.98 * truth
        or "instructions" in limited["total_partial"]
    )


@pytest.mark.release
def test_a_thread_for_each_request(results):
    """Under the service they do not wait for counters, so their misses are few and say so."""
    (process,) = (each for each in processes_in(results["thread-each.json"]) if "parse" in each.ops)
    (exact,) = processes_in(results["thread-each-exact.json"])
    assert any("ended too soon to be sampled" in note for note in process["notes"])
    for op, times in (("parse", 1), ("infer", 3)):
        print(op, process.ops[op]["counters"], exact.count(op, "cache-misses"))
        assert process.count(op)[0] == pytest.approx(400 * 10 * times, rel=0.05)
        misses = process.ops[op]["counters"].get("cache-misses")
        truth = 400_000 * times
        assert not misses or "partial_calls" in misses or misses["self"] + misses["error"] >= truth
        assert exact.count(op, "cache-misses")[0] == pytest.approx(100_000 * times, rel=0.05)


@pytest.mark.release
def test_workers_too_brief_to_sample_get_a_note(results):
    (process,) = processes_in(results["helped.json"])
    assert any("ended too soon to be sampled" in note for note in process["notes"])
    misses = process.ops["infer"]["counters"].get("cache-misses")
    assert not misses or "partial_calls" in misses or misses["self"] + misses["error"] >= 90_000


@pytest.mark.release
def test_a_thread_that_stays_after_brief_ones_is_sampled(results):
    (process,) = processes_in(results["one-stays.json"])
    misses = process.ops["100000"]["counters"]["cache-misses"]
    print(misses)
    assert misses["method"] == "sampled"
    assert abs(misses["self"] - 35 * 100_000) <= 2 * misses["error"] <= 0.2 * 35 * 100_000


@pytest.mark.release
def test_threads_that_nobody_watches_are_seldom_interrupted(kernel):
    """The daemon has one CPU, and the program's 3 threads share the other."""
    files = Guest(kernel, cpus=2, slowness=SLOWNESS).run("""
        taskset -a -p 1 $(pidof opstatd)
        as_user 'taskset 2 scenarios neighbours 1 125000 2000000000 1' &
        cd /sys/module/driver/parameters
        sleep 5; cat reads overflows >/results/before
        sleep 4; cat reads overflows >/results/after
    """)
    reads, samples = (
        (int(after) - int(before)) / 4
        for before, after in zip(files["before"].split(), files["after"].split(), strict=True)
    )
    readings = reads / 4  # of a thread's 4 events
    print(f"{readings} readings and {samples} samples a second")
    assert 0 < readings <= 3 * 1.5
    assert 750 < samples < 2250
