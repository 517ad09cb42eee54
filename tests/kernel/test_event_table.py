"""The table of cores against the kernel's own lists, which scripts/get-kernel-events unpacks."""

import fnmatch
import json
import re

import pytest

from tests.system.harness import SOURCE

LISTS = SOURCE / ".cache/kernel-events"
CORES = json.loads((SOURCE / "collectors/events/cores.json").read_text())
# These lists have only what the core adds to the events that the architecture requires.
ONLY_ADDITIONS = {"arm64/arm/cortex-a53"}


def entries_in(folder):
    for path in (LISTS / folder).glob("*.json"):
        entries = json.loads(path.read_text())
        yield from entries if isinstance(entries, list) else []


def configs_in(folder, unit):
    """By name, as the kernel's format files for these PMUs place an event's fields."""
    if folder.startswith("arm64"):
        named = {entry.get("ArchStdEvent") for entry in entries_in(folder)}
        return {
            entry["EventName"]: int(entry["EventCode"], 16)
            for entry in entries_in("arm64")
            if "EventCode" in entry and (entry["EventName"] in named or folder in ONLY_ADDITIONS)
        }
    configs = {}
    for entry in entries_in(folder):
        if "EventCode" in entry and entry.get("Unit", unit) == unit:
            code = int(entry["EventCode"].split(",")[0], 16)
            mask = int(entry.get("UMask", "0").split(",")[0], 16)
            edge, least = (int(entry.get(key, "0"), 0) for key in ("EdgeDetect", "CounterMask"))
            configs[entry["EventName"]] = (
                code & 0xFF | mask << 8 | edge << 18 | least << 24 | code >> 8 << 32
            )
    return configs


@pytest.mark.parametrize("core", CORES, ids=lambda core: core["name"])
def test_codes_are_the_kernels(core):
    for folder in core["kernel_lists"]:
        configs = configs_in(folder, core.get("pmu", "cpu_core"))
        for config, pattern, *more in core["events"].values():
            if more and folder not in more[0].get("kernel_lists", [folder]):
                continue
            union = 0
            for name in fnmatch.filter(configs, pattern):
                union |= configs[name]
            assert hex(union) == config, (folder, pattern)
            selectors = {
                int(entry.get("MSRValue", "0"), 16)
                for entry in entries_in(folder)
                if entry.get("EventName") == pattern
            }
            assert selectors <= {int(more[0].get("config1", "0") if more else "0", 16)}, pattern


def test_intel_cores_have_the_corrections_of_perfs_top_down():
    """The terms are those that client/model/top_down.cpp applies to these two events."""
    terms = {
        "td-dropped": ("tma_frontend_bound", " - {} / tma_info_thread_slots"),
        "td-clears": ("tma_backend_bound", " + 5 * {} / tma_info_thread_slots"),
    }
    checked = set()
    for core in (core for core in CORES if core.get("top_down") == ["intel", 0]):
        for folder in core["kernel_lists"]:
            metrics = {
                entry["MetricName"]: re.sub("cpu_core@|@", "", entry["MetricExpr"])
                for entry in entries_in(folder)
                if "MetricName" in entry and entry.get("Unit") != "cpu_atom"
            }
            for event, (metric, term) in terms.items():
                if metric not in metrics:  # the newest cores get their events before their metrics
                    continue
                checked.add(folder)
                _, _, correction = metrics[metric].partition(")")
                if event in core["events"]:
                    assert correction == term.format(core["events"][event][1]), folder
                else:
                    assert correction in ("", " + 0 * tma_info_thread_slots"), folder
    assert {"x86/icelake", "x86/alderlake", "x86/sapphirerapids"} <= checked


def first_match(cpu, pmu):
    return next(
        (
            core
            for core in CORES
            if core.get("pmu", pmu) == pmu and any(re.fullmatch(each, cpu) for each in core["ids"])
        ),
        None,
    )


def test_each_cpu_is_checked_against_the_list_that_the_kernel_gives_it():
    cpus = [
        f"{maker}-{model:X}"
        for model in range(256)
        for maker in ("GenuineIntel-6", "AuthenticAMD-23", "AuthenticAMD-25", "AuthenticAMD-26")
    ]
    x86 = [line.split(",") for line in (LISTS / "x86/mapfile.csv").read_text().splitlines()[1:]]
    arm = [line.split(",") for line in (LISTS / "arm64/mapfile.csv").read_text().splitlines()]
    kernels = {row[0][-8:]: f"arm64/{row[2]}" for row in arm if row[0].startswith("0x")}
    for cpu in cpus:
        for pattern, _, folder, _ in x86:
            pattern = re.sub(r"-55-\[.*", "-55", pattern.replace("[:xdigit:]", "0-9A-F"))
            if re.fullmatch(pattern, cpu):
                kernels.setdefault(cpu, f"x86/{folder}")
    matched = set()
    for cpu, folder in kernels.items():
        for core in filter(None, (first_match(cpu, pmu) for pmu in ("cpu_core", "cpu_atom"))):
            assert folder in core["kernel_lists"], cpu
            matched.add(core["name"])
            for _, _, only in (each for each in core["events"].values() if len(each) > 2):
                has_it = any(re.fullmatch(each, cpu) for each in only.get("ids", core["ids"]))
                assert has_it == (folder in only.get("kernel_lists", core["kernel_lists"])), cpu
    assert {core["name"] for core in CORES} - matched == {"Arm Neoverse N2"}  # its later revisions
