"""The shipped unit under systemd, at Debian's paranoid level, with hardware counters."""

from pathlib import Path

import pytest

from tests.guest.arm64 import run_in_guest
from tests.system.harness import processes_in


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    files = run_in_guest(
        Path(__file__).with_name("arm64_service.sh"), tmp_path_factory.mktemp("guest")
    )
    print(files["log"])
    return files


def test_systemd_starts_and_stops_the_unit(results):
    assert (results["state"], results["stopped"]) == ("active\n", "success\n")


def test_only_the_broker_has_capabilities_and_neither_is_root(results):
    daemon, broker = (results[f"{name}.status"].split() for name in ("opstatd", "opstat-broker"))
    assert "0" not in (daemon[1], broker[1])
    assert (int(daemon[-1], 16), int(broker[-1], 16)) == (0, 1 << 38 | 1 << 21 | 1 << 19 | 1 << 2)


@pytest.mark.parametrize("way", ["mrs", "read"])
def test_ordinary_user_watches_a_loop_of_known_length(results, way):
    (process,) = processes_in(results[f"{way}.json"])
    calls = process.calls["loop"]
    instructions = process.count("loop", "instructions")[0] / calls
    cycles = process.count("loop", "cycles")[0] / calls
    print(way, calls, instructions, cycles, results[f"{way}.txt"])
    assert process["uid"] == 1000
    assert [thread["read_by"] for thread in process["threads"] if thread["tid"]] == [way]
    assert instructions == pytest.approx(100_000, abs=500)
    assert cycles == pytest.approx(200_000, abs=1000)
    words = results[f"{way}.txt"].split()
    assert {"INSTR", "CYCLES"} <= set(words) and ("read()." in words) == (way == "read")


def test_the_service_samples_again_and_names_another_users_code(results):
    (process,) = processes_in(results["mrs-after.json"])
    cycles = process.ops["loop"]["counters"]["cycles"]
    print(process.calls, cycles, process["code"][0])
    assert (process["mode"], cycles["method"], process.mishaps) == ("sampled", "sampled", (0, 0, 0))
    assert abs(cycles["self"] - 200_000 * process.calls["loop"]) <= cycles["error"]
    assert process["code"][0]["file"].endswith("/scenarios") and process["code"][0]["symbol"]


def test_opstat_leaves_user_access_alone(results):
    assert results["user-access"] == "0\n"


def test_service_counts_a_pool(results):
    assert processes_in(results["pool.json"])[0].count("parallel") == (4000, 4000, 4000)


def test_root_counts_kernel_mode_apart(results):
    (process,) = processes_in(results["kernel.json"])
    per_call = {
        op: process.count(op, "instructions:k")[0] / process.calls[op]
        for op in ("1000", "sleeping")
    }
    print(per_call)
    assert process.count("1000", "instructions")[0] / process.calls["1000"] == pytest.approx(
        1000, abs=10
    )
    assert per_call["1000"] < 1000 < per_call["sleeping"]


def test_without_the_service_there_are_calls_and_the_remedy(results):
    (process,) = processes_in(results["refused.json"])
    assert process.calls == {"loop": 5}
    assert set(process["total"]) <= {"task-clock", "page-faults"}
    assert "perf_event_paranoid is 3" in process.event("instructions")["reason"]
    assert "--sudo" in results["refused.txt"]
    assert process.ops["loop"]["time_ns"]["min"] >= 200_000


def test_sudo_gives_an_ordinary_user_counts(results):
    (process,) = processes_in(results["sudo.json"])
    assert process["uid"] == 1000
    assert process.count("loop", "instructions")[0] == pytest.approx(500_000, abs=50)
    assert results["left-over"].strip() == ""


def test_doctor_finds_the_fault_and_then_proves_the_counters(results):
    print(results["doctor-refused.txt"], results["doctor.txt"], results["events.txt"], sep="\n")
    assert "FAULT    Paranoid level" in results["doctor-refused.txt"]
    assert "FAULT" not in results["doctor.txt"]
    assert "ok       Known loop" in results["doctor.txt"]
    assert "markers use mrs" in results["doctor.txt"]


def test_events_knows_the_core(results):
    countable = results["events.txt"].split("Unavailable")[0]
    assert "Arm Neoverse N1" in countable
    assert "\n  instructions " in countable and "\n  cache-misses " not in countable


def test_the_sandboxed_daemon_reads_a_quota_of_cgroup_version_2(results):
    (process,) = processes_in(results["quota.json"])
    kernels = {key: int(value) for key, value in map(str.split, results["cpu.stat"].splitlines())}
    quota = process["cpu_quota"]
    assert (quota["cpus"], process["findings"][0]["kind"]) == (0.1, "cpu-quota")
    assert 0.5 < quota["throttled_periods"] / kernels["nr_throttled"] <= 1
    assert 500 < quota["throttled_ns"] / kernels["throttled_usec"] <= 1000
