"""`opstat explain`, mostly with roofs that the test makes up, so that each floor is arithmetic.

`bench/run --explain` judges the verdicts and the advice against real roofs.
"""

import csv
import json
import re

import pytest

from tests.system.harness import FAVOURED, processes_in, wait_until

# So low that every floor is long, or so high that no op is near them.
LOW, HIGH = 1e-3, 1e6
ISAS = ("sse", "avx", "avx2", "avx512", "neon", "sve")


def keep_roofs(machine, gops, gbps, cpu=None, denormal_slowdown=1):
    """Each level is twice as fast as the next, and scalar code an eighth as fast as any other."""
    if not cpu:
        text = machine.call("opstat", "run", "--format=json", "--report=-", "true").stdout
        cpu = json.loads(text)["cpu"]
    peaks = dict.fromkeys(ISAS, gops) | {"scalar": gops / 8}
    levels = (("L1", 32 << 10, 8), ("L2", 1 << 20, 4), ("L3", 32 << 20, 2), ("DRAM", 0, 1))
    roofs = {"host": "", "cpu": cpu, "start": "2026-01-05T10:00:00.000Z", "noisy": False}
    roofs |= {"notes": [], "denormal_slowdown": denormal_slowdown, "compute": [], "memory": []}
    for team in (1, 4096):
        for isa, peak in peaks.items():
            speed = {"gops": peak * team, "median_gops": peak * team}
            roofs["compute"].append({"isa": isa, "type": "f32", "threads": team, **speed})
        for level, size, times in levels:
            roof = {"level": level, "threads": team, "bytes": size // 2, "capacity_bytes": size}
            roofs["memory"].append(roof | {"gbps": gbps * times, "median_gbps": gbps * times})
    kept = machine.folder / "cache/opstat/roofs.json"
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_text(json.dumps(roofs))
    return kept


def explain(machine, *words):
    text = machine.call(
        *FAVOURED, "opstat", "explain", "--format=json", "--report=-", *words
    ).stdout
    (process,) = processes_in(text)
    return process


def steady_rows(process):
    return {row["name"]: row for row in process.stage("steady")["layers"]}


def test_floors_follow_from_the_work_and_the_roofs(machine):
    keep_roofs(machine, gops=HIGH, gbps=HIGH)
    process = explain(machine, "--", "bounded", "arithmetic,twice,unstated,dram,l2,tiny", 4)
    rows = steady_rows(process)
    assert "limit" not in rows.pop("unstated")
    floors = {name: row["limit"]["floor_ns"] for name, row in rows.items()}
    assert floors["arithmetic"] == floors["twice"]
    assert floors["twice"] == pytest.approx(rows["twice"]["work"]["flops"] / HIGH)
    # Between two calls of `l2`, the other op has pushed its data out of every cache.
    for name, size in (("dram", 512 << 20), ("l2", 256 << 10)):
        assert (rows[name]["limit"]["level"], floors[name]) == ("DRAM", pytest.approx(size / HIGH))
    for row in rows.values():
        wall_ns = row["time_ns"]["total"] / row["calls"]
        assert row["limit"]["share"] == pytest.approx(row["limit"]["floor_ns"] / wall_ns)
    assert rows["dram"]["limit"]["bound"] == "latency"
    (ceiling,) = process["ceilings"]
    assert ceiling["inferences_per_second"] == pytest.approx(1e9 / sum(floors.values()))

    alone = steady_rows(explain(machine, "--", "bounded", "l2"))["l2"]["limit"]
    assert (alone["level"], alone["floor_ns"]) == ("L2", pytest.approx((256 << 10) / HIGH / 4))


def test_an_op_past_its_limit_is_flagged_and_not_clamped(machine):
    keep_roofs(machine, gops=LOW, gbps=LOW)
    rows = steady_rows(explain(machine, "-o", "a.opstat", "--", "bounded", "arithmetic,latency", 3))
    assert [rows[name]["limit"]["bound"] for name in ("arithmetic", "latency")] == [
        "compute",
        "memory",
    ]
    assert all(row["limit"]["over"] and row["limit"]["share"] > 2 for row in rows.values())
    page = machine.call("opstat", "explain", "a.opstat").stdout
    assert re.search(r"^arithmetic .* \d+%! +compute", page, re.M)
    assert "is past the limit" in " ".join(page.split())
    assert "Ceiling" not in page and "nothing to gain" not in page


def test_scalar_code_earns_advice_and_its_vector_twin_does_not(machine):
    keep_roofs(machine, gops=HIGH, gbps=HIGH)
    slow, fast = (
        explain(machine, "--", "bounded", *each) for each in (("scalar", 20), ("arithmetic", 150))
    )
    assert steady_rows(slow)["scalar"]["isa"]["name"] == "scalar"
    assert steady_rows(fast)["arithmetic"]["isa"]["name"] in ISAS
    (advice,) = slow["advice"]
    assert advice["kind"] == "older-instructions"
    assert re.search("scalar f32 in bounded.* 8.0 times", advice["evidence"])
    assert fast["advice"] == [] and "nothing to gain" in fast["verdict"]


def test_denormals_are_blamed_only_on_a_cpu_that_is_slow_at_them(machine):
    """Beside these roofs the kernel is as slow as one with denormal factors is on such a CPU."""
    machine.call(*FAVOURED, "opstat", "run", "-o", "a.opstat", "bounded", "arithmetic", 200)
    for gops, slowdown, kinds in ((HIGH, 80, ["denormals"]), (HIGH, 1, []), (LOW, 80, [])):
        keep_roofs(machine, gops=gops, gbps=HIGH, denormal_slowdown=slowdown)
        text = machine.call("opstat", "explain", "a.opstat", "--format=json").stdout
        assert [each["kind"] for each in processes_in(text)[0]["advice"]] == kinds


def test_the_table_has_the_kernel_the_ceiling_and_the_advice(machine):
    keep_roofs(machine, gops=HIGH, gbps=HIGH)
    page = machine.call(*FAVOURED, "opstat", "explain", "--", "bounded", "scalar,tiny", 20).stderr
    assert re.search(r"^scalar .* latency +scalar f32 .*\ntiny .* overhead", page, re.M)
    assert re.search(
        r"^1\. Use this CPU's instructions, to gain at most \d+% of the time", page, re.M
    )


def test_a_capture_keeps_its_roofs_and_takes_none_from_another_machine(machine):
    run = ("opstat", "run", "--report=/dev/null", "-o")
    machine.call(*run, "without.opstat", "bounded", "arithmetic")
    refused = machine.call("opstat", "explain", "without.opstat", status=1)
    assert "opstat roofs" in refused.stderr and not (machine.folder / "cache").exists()

    keep_roofs(machine, gops=HIGH, gbps=HIGH)
    machine.call(*run, "with.opstat", "bounded", "arithmetic")
    kept = keep_roofs(machine, gops=2 * HIGH, gbps=HIGH)

    def floor_in(capture):
        text = machine.call("opstat", "explain", capture, "--format", "csv").stdout
        return float(next(csv.DictReader(text.splitlines()))["floor_ns"])

    assert floor_in("with.opstat") == pytest.approx(2 * floor_in("without.opstat"))
    keep_roofs(machine, gops=HIGH, gbps=HIGH, cpu="2 x another CPU")
    machine.call("opstat", "explain", "without.opstat", status=1)
    kept.write_text('{"cpu": 5')
    machine.call("opstat", "explain", "without.opstat", status=1)
    assert floor_in("with.opstat") > 0


def test_a_server_is_explained_without_loading_its_machine(machine):
    machine.start_daemon(mode=None)
    server = machine.start("bounded", "arithmetic", 10**9)
    wait_until(lambda: machine.listed().get(server.pid, {"calls": 0})["calls"] > 100)
    assert "opstat roofs" in machine.call("opstat", "explain", "--pid", server.pid, status=1).stderr
    assert not (machine.folder / "cache").exists()
    keep_roofs(machine, gops=HIGH, gbps=HIGH)
    text = machine.call("opstat", "explain", "--pid", server.pid, "--format=json").stdout
    row = steady_rows(processes_in(text)[0])["arithmetic"]
    assert row["limit"]["floor_ns"] == pytest.approx(row["work"]["flops"] / HIGH)
    assert row["isa"]["type"] == "f32"


@pytest.mark.bulk
def test_the_first_run_measures_the_roofs_and_shows_what_has_no_limit(machine):
    page = machine.call("opstat", "explain", "--", "bounded", "arithmetic,unstated").stderr
    assert (machine.folder / "cache/opstat/roofs.json").exists()
    assert re.search(r"^unstated +[\d.]+ +\?", page, re.M)
    assert re.search(r"^Ceiling: \S+ inferences/s.* of the time has no limit", page, re.M)
    assert max(map(len, page.splitlines())) <= 100


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (("--pid", 1, "--", "true"), 2, "exclude each other"),
        (("a.opstat", "--warmup", 1), 2, "--warmup needs a command"),
        (("-e", "cyles", "--", "true"), 2, "cycles"),
        (("--simulate", "--", "true"), 2, "--simulate"),
        (("missing.opstat",), 1, "missing.opstat"),
        (("/bin/true",), 1, "opstat explain -- /bin/true"),
    ],
)
def test_bad_usage_names_its_cause_and_measures_nothing(machine, words, status, cause):
    assert cause in machine.call("opstat", "explain", *words, status=status).stderr
    assert not (machine.folder / "cache").exists()
