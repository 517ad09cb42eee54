"""Sampled mode, rings that grow, and --every."""

import time

import pytest

from tests.system.harness import wait_until
from tests.system.test_wishes import Viewer

SAMPLED = ["--mode", "sampled"]


def faults(process, op):
    return process.ops[op]["counters"]["page-faults"]


def test_the_service_samples_unless_told_otherwise(machine):
    machine.start_daemon(mode=None)
    program = machine.start("scenarios", "iterations", 50)
    program.finish()
    process = machine.report(program)
    assert (process["mode"], process.calls["softmax"]) == ("sampled", 150)
    assert faults(process, "softmax")["method"] == "sampled"
    assert process.ops["softmax"]["counters"]["task-clock"]["method"] == "exact"
    assert process.stage("steady")["total_method"]["page-faults"] == "sampled"
    assert "page-faults" in process["outside_ops_error"]
    assert "~ is sampled" in " ".join(machine.call("opstat", "report").stdout.split())


@pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
def test_short_ops_on_a_pool_get_their_own_faults(machine, event):
    process = machine.run("turns-faulting", 1, 10_000, options=[*SAMPLED, "-e", event])
    truth = int(machine.output.split()[0])
    first, second = (process.ops[op]["counters"][event] for op in ("first", "second"))
    print(truth, first, second)
    assert process.calls == {"attach": 1, "first": 10_000, "second": 10_000}
    assert abs(first["self"] - truth) <= first["error"] + 50 < 0.25 * truth
    assert second["self"] < 0.01 * truth
    assert truth <= process["total"][event] < truth + 2000


def test_periods_do_not_fall_into_step_with_a_loop(machine):
    process = machine.run("turns-in-step", 0, 15_000, options=SAMPLED)
    for op, truth in zip(("first", "second"), map(int, machine.output.split())):
        print(truth, faults(process, op))
        # Twice a 95% interval, so that chance does not fail it.
        assert abs(faults(process, op)["self"] - truth) <= 2 * faults(process, op)["error"] < truth


def test_a_burst_that_ends_in_a_long_period_is_inside_its_interval(machine):
    process = machine.run("nested", options=SAMPLED)
    for op, truth in {"outer": 1500, "inner": 2500}.items():
        assert abs(faults(process, op)["self"] - truth) <= faults(process, op)["error"]
    exact = machine.run("nested")["total"]["page-faults"]
    assert process["total"]["page-faults"] == pytest.approx(exact, abs=30)


def test_faults_are_exact_while_they_are_few(machine):
    machine.start_daemon(mode="sampled")
    server = machine.start_server()
    viewer = Viewer(machine)

    def method_of(requests):
        server.serve(requests)
        counters = viewer.counts(requests, "page-faults")
        error = sum(counter.get("error", 0) for counter in counters)
        # An interval's error is at most its total, and a call may have begun in the one before.
        slack = 200 * any(counter["method"] == "sampled" for counter in counters) + 200 * (
            requests > 1
        )
        assert abs(sum(counter["self"] for counter in counters) - 100 * requests) <= error + slack
        return counters[-1]["method"]

    assert method_of(1) == "sampled"
    wait_until(lambda: time.sleep(0.3) or method_of(1) == "exact")
    Viewer(machine, "--by=symbol").end()
    assert method_of(1) == "exact"
    assert method_of(2000) == "sampled"


def test_a_ring_grows_and_no_call_goes_missing(machine):
    machine.start_daemon(mode="sampled")
    program = machine.start("scenarios", "marking", 20_000_000, 10)
    *_, ring_bytes = map(int, program.stdout.read().split())
    program.finish()
    process = machine.report(program)
    assert ring_bytes > 1 << 20
    assert process["calls"] + process["lost_calls"] == 20_000_000
    assert process.mishaps[1:] == (0, 0)


@pytest.mark.parametrize("events", ["page-faults", "minor-faults"])
def test_every_counts_whole_inferences(machine, events):
    process = machine.run("iterations", 31, options=["--every", 10, "-e", events])
    steady = process.stage("steady")
    assert (process["every"], steady["iterations"], process.mishaps) == (10, 3, (0, 0, 0))
    assert {op["name"]: op["counters"][events]["self"] for op in steady["ops"]} == {
        "attention/qkv": 3 * 20,
        "softmax": 3 * 6,
    }
    assert process["unattributed"][events] >= 27 * 27
    assert "in 10 is counted" in process["notes"][0]


def test_a_skipped_inference_adds_nothing_to_one_that_it_overlaps(machine):
    steady = machine.run("overlapping", options=["--every=4"]).stage("steady")
    assert steady["total"]["page-faults"] / steady["iterations"] == pytest.approx(100, abs=2)


def test_lopsided_op_names_its_straggler(machine):
    parallel = machine.run("lopsided").ops["lopsided"]["parallel"]
    assert (parallel["threads"], parallel["straggler"]["tid"]) == (2, int(machine.output))
    assert parallel["straggler"]["times_mean"] == pytest.approx(1.6, abs=0.1)
    assert 0.1 < parallel["efficiency"] < 0.66  # 25 ms of twice 20, if both have a CPU
    table = machine.call("opstat", "run", "--by", "thread", "--", "scenarios", "lopsided")
    assert table.stderr.split("STRAGGLER")[1].splitlines()[1].split()[1] == table.stdout.strip()
