"""The slowest single inferences and requests, from a run, a capture and the flight recorder."""

import csv
import datetime
import itertools
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from tests.system.harness import wait_until

STALL_MS = 600
STALLING = ("scenarios", "generating", 6, STALL_MS)
QUIET = {"stdin": subprocess.DEVNULL}


def listed(text, key="inferences"):
    (process,) = json.loads(text)["processes"]
    return process[key]


def check_stall(inferences, started):
    slowest = inferences[0]
    assert (slowest["phase"], slowest["request"], slowest["tokens"]) == ("prefill", "req-3", 10)
    assert slowest["wall_ns"] > STALL_MS * 1e6
    assert slowest["reason"] == "off-cpu"
    assert slowest["layers"][0]["name"] == "model.layers.7.attn"
    assert slowest["layers"][0]["extra_ns"] > 0.99 * STALL_MS * 1e6
    start = datetime.datetime.fromisoformat(slowest["start"].replace("Z", "+00:00")).timestamp()
    assert started - 0.01 < start < time.time() - STALL_MS / 1000
    times = [inference["wall_ns"] for inference in inferences]
    assert len(times) == 29 and times == sorted(times, reverse=True)


def test_a_run_and_its_capture_put_the_stall_first(machine):
    started = time.time()
    by = ("--by=inference", "--format=json")
    run = machine.call("opstat", "run", *by, "-o", "capture", *STALLING, **QUIET).stderr
    captured = machine.call("opstat", "report", "capture", *by).stdout
    for text in (run[run.index("{") :], captured):
        check_stall(listed(text), started)
    faults = {
        (each["phase"], each["counters"]["page-faults"]["total"]) for each in listed(captured)
    }
    assert faults == {("prefill", 600), ("decode", 60)}

    def report(*options):
        return machine.call("opstat", "report", "capture", *options).stdout

    first_row = r"^ +START .*\n\S+ +prefill +req-3 +10 .* off the CPU +model.layers.7.attn$"
    assert re.search(first_row, report("--by=inference"), re.M)
    assert re.search(first_row, report("--tail=99"), re.M)
    row, *others = csv.DictReader(report("--by=inference", "--format=csv").splitlines())
    assert (row["request"], row["layer"], len(others)) == ("req-3", "model.layers.7.attn", 28)

    requests = listed(report("--by=request", "--format=json"), "requests")
    assert sorted(each["request"] for each in requests) == [f"req-{n}" for n in range(6)]
    assert [requests[0][key] for key in ("request", "inferences", "tokens")] == ["req-3", 5, 14]
    assert requests[0]["counters"]["page-faults"]["total"] == 600 + 4 * 60
    assert "phase" not in requests[0]
    assert "The slowest 5 of 5 inferences" in report("--by=inference", "--filter=REQ-2")


def test_the_flight_recorder_has_them_too(machine):
    machine.start_daemon(mode=None)
    started = time.time()
    server = machine.start(*STALLING)
    server.expect("done")
    report = ("opstat", "report", "--pid", server.pid, "--by=inference", "--format=json")
    check_stall(
        wait_until(lambda: len(rows := listed(machine.call(*report).stdout)) == 29 and rows),
        started,
    )
    refusal = machine.call("opstat", "watch", "--by=request", status=2).stderr
    assert "`opstat report --by request`" in refusal


def test_a_program_without_inferences_or_ids_is_told_how_to_mark_them(machine):
    def says(by, scenario):
        return machine.call("opstat", "run", f"--by={by}", "scenarios", scenario).stderr

    assert "opstat_iteration_begin" in says("inference", "nested")
    assert "opstat_request" in says("request", "scope-after")


def test_waiting_for_a_cpu_is_named_and_no_op_is_blamed(machine):
    on_one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    for _ in range(3):
        machine.start(*on_one_cpu, "sh", "-c", "while :; do :; done")
    (process,) = machine.run_all(*on_one_cpu, "scenarios", "odd-block", 1, options=["-o", "busy"])
    assert [finding["kind"] for finding in process["findings"]] == ["waiting-for-cpu"]
    report = machine.call("opstat", "report", "busy", "--by=inference", "--format=json").stdout
    slowest = listed(report)[0]
    # Each has 2.4 ms of work.
    assert slowest["cpu_wait_ns"] == pytest.approx(slowest["wall_ns"] - 2.4e6, rel=0.1, abs=5e5)


@pytest.mark.bulk
def test_a_million_ids_take_no_memory(machine):
    def resident_kb(process):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s+(\d+)", status)[1])

    def serve(rounds):
        for _ in range(rounds):
            server.go_on()
            server.expect("served")
        wait_until(lambda: machine.report(server)["open_calls"] == 0)
        return resident_kb(server), resident_kb(daemon)

    daemon = machine.start_daemon("--flight-recorder=2", mode=None)
    server = machine.start("scenarios", "request-ids", 250_000)
    sizes = [serve(2) for _ in range(5)]
    print(sizes, machine.report(server).mishaps)
    assert sizes[-1][0] - sizes[0][0] < 100
    # The daemon's queues grow whenever a busy machine holds it up for longer than before. Ids that
    # it kept would add 15 MB each time.
    assert min(after[1] - before[1] for before, after in itertools.pairwise(sizes)) < 2000
