"""`opstat roofs`. Its speeds are judged beside likwid-bench's, by `bench/run --roofs`."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.system.harness import needs_root

# By a flag of /proc/cpuinfo.
KERNELS = {
    "sse2": ("sse", "f32"),
    "avx": ("avx", "f32"),
    "avx2": ("avx2", "int8"),
    "avx_vnni": ("avx-vnni", "int8"),
    "avx512bw": ("avx512", "f32"),
    "avx512_vnni": ("avx512-vnni", "int8"),
    "avx512_bf16": ("avx512-bf16", "bf16"),
    "asimd": ("neon", "f32"),
    "asimddp": ("dotprod", "int8"),
    "i8mm": ("i8mm", "int8"),
    "sve": ("sve", "f32"),
}
ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))


def test_it_measures_what_the_cpu_has_and_keeps_that(machine):
    machine.env["XDG_CACHE_HOME"] = str(machine.folder / "a cache")
    text = machine.call("opstat", "roofs", "--format=json").stdout
    assert (machine.folder / "a cache/opstat/roofs.json").read_text() == text
    roofs = json.loads(text)
    flags = Path("/proc/cpuinfo").read_text().split()
    measured = {(roof["isa"], roof["type"]) for roof in roofs["compute"]}
    assert {flag: kernel in measured for flag, kernel in KERNELS.items()} == {
        flag: flag in flags for flag in KERNELS
    }
    teams = {roof["threads"] for roof in roofs["compute"]}
    assert 1 in teams and max(teams) <= len(os.sched_getaffinity(0))
    assert {roof["threads"] for roof in roofs["memory"] if roof["level"] == "DRAM"} == teams
    assert all(0 < roof["median_gops"] <= roof["gops"] for roof in roofs["compute"])
    assert all(0 < roof["median_gbps"] <= roof["gbps"] for roof in roofs["memory"])
    sizes = [roof["bytes"] for roof in roofs["memory"] if roof["threads"] == 1]
    assert sizes == sorted(sizes) and sizes[-1] >= 256 << 20


@pytest.mark.bulk
def test_it_stays_on_its_cpus_and_says_when_it_is_disturbed(machine):
    machine.env["XDG_CACHE_HOME"] = "/dev/null"
    for _ in range(3):
        machine.start(*ONE_CPU, "sh", "-c", "while :; do :; done")
    done = machine.call(*ONE_CPU, "opstat", "roofs")
    assert re.search(r"^ISA +TYPE +1 thread$", done.stdout, re.M)
    assert re.search(r"^DRAM +\d", done.stdout, re.M)
    assert "too noisy" in done.stdout
    assert re.search(r"not kept: .*/dev/null/opstat", done.stderr)


@pytest.mark.bulk
def test_it_leaves_a_server_in_its_cgroup_alive(machine):
    needs_root()
    old = Path("/sys/fs/cgroup/memory/tasks").exists()
    own = re.search(
        r":memory:/(.*)" if old else r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M
    )[1]
    cgroup = Path("/sys/fs/cgroup", f"memory/{own}" if old else "", f"opstat-test-{os.getpid()}")
    cgroup.mkdir()
    try:
        (cgroup / ("memory.limit_in_bytes" if old else "memory.max")).write_text("600M")
        join = ("sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "-")
        holding = "model = b'1' * (480 << 20); print('loaded', flush=True); open(0).read()"
        server = machine.start(*join, "/usr/bin/python3", "-c", holding)
        server.expect("loaded")
        roofs = json.loads(machine.call(*join, *ONE_CPU, "opstat", "roofs", "--format=json").stdout)
        server.finish()
        assert max(roof["bytes"] for roof in roofs["memory"]) <= 40 << 20
    finally:
        for started in machine.started:
            started.kill()
            started.wait()
        cgroup.rmdir()
