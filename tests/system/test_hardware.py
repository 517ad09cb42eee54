"""`opstat doctor` and `opstat events` on any machine, and known answers on one with a PMU."""

import errno
import subprocess

import pytest


@pytest.fixture
def has_pmu(machine):
    return (
        "not supported" not in machine.call("perf", "stat", "-e", "instructions:u", "true").stderr
    )


@pytest.fixture
def pmu(has_pmu):
    if not has_pmu:
        pytest.skip("it needs a physical PMU")


def doctor(machine, *before):
    started = machine.start(*before, "opstat", "doctor", stderr=subprocess.STDOUT)
    text = started.stdout.read()
    print(text)
    assert started.wait() == (1 if "FAULT" in text else 0)
    assert max(map(len, text.splitlines())) <= 100
    return text


def test_doctor_agrees_with_perf_on_the_pmu(machine, has_pmu):
    text = doctor(machine)
    assert "ok       Fresh pages" in text
    assert ("--simulate" in text) == (not has_pmu)


def test_doctor_names_a_container_filter_and_low_limits(machine):
    text = doctor(machine, "prlimit", "--nofile=256", "refusing", errno.EPERM)
    assert "FAULT    Container filter" in text and "--cap-add" in text
    assert "note     Descriptors" in text


def test_events_agrees_with_perf(machine, has_pmu):
    countable = machine.call("opstat", "events").stdout.split("Unavailable")[0]
    assert "\n  page-faults " in countable
    assert ("\n  instructions " in countable) == has_pmu


def test_run_suggests_simulation_but_never_chooses_it(machine, has_pmu):
    table = machine.call("opstat", "run", "hello").stderr
    assert ("--simulate" in table) == (not has_pmu)
    assert "simulated" not in table


def test_unmarked_workers_are_sampled_at_every_count_of_a_rare_event(machine):
    process = machine.run("pool", options=["-e", "minor-faults"])
    assert process.count("parallel", "minor-faults") == (4000, 4000, 4000)
    assert process.ops["parallel"]["counters"]["minor-faults"]["method"] == "exact"


def test_unmarked_workers_are_sampled_for_a_frequent_event(machine):
    process = machine.run("mixed", options=["-e", "cpu-clock,task-clock"])
    sampled = process.ops["mixed"]["counters"]["cpu-clock"]
    assert sampled["method"] == "sampled"
    assert 0 < sampled["workers"] <= 1.1 * process.count("mixed", "task-clock")[2]


def test_loop_and_pointer_chase(machine, pmu):
    text = doctor(machine)
    assert "ok       Known loop" in text
    assert "ok       Pointer chase" in text


def test_known_lengths(machine, pmu):
    process = machine.run("known", options=["-e", "cycles,instructions"])
    for op, truth in {"1000": 1000, "10000000": 10_000_000, "outer": 3000}.items():
        counted = process.count(op, "instructions")[0] / process.calls[op]
        assert counted == pytest.approx(truth, abs=10 + truth / 10_000)  # interrupts add a few


def test_totals_are_those_of_perf_stat(machine, pmu):
    # In two runs: both at once could be multiplexed.
    perf = machine.call("perf", "stat", "-x,", "-e", "instructions:u", "scenarios", "workers", 0)
    counts = [line.split(",")[0] for line in perf.stderr.splitlines()]
    process = machine.run("workers", 0, options=["-e", "instructions"])
    # On a hybrid CPU perf scales each kind of core's count to the whole run.
    assert any(
        process["total"]["instructions"] == pytest.approx(int(count), rel=0.02)
        for count in counts
        if count.isdigit()
    )
