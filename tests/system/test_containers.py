"""Programs and viewers in namespaces of their own, with the socket folder mounted in."""

import json
import os
from pathlib import Path

import pytest

from tests.system.harness import NOBODY, as_user, kernels_of, needs_root, processes_in, wait_until
from tests.system.test_kernels import KERNELS, from_capture

OWN_TIME = ("--time", "--monotonic=100000", "--boottime=5000")


def container(machine, user=("--user", "--map-root-user"), time=OWN_TIME):
    enter = f'mount --bind {machine.sockets} /mnt && OPSTAT_DIR=/mnt exec "$@"'
    spaces = ("--pid", "--fork", "--kill-child", "--mount-proc", "--cgroup", *time)
    return ("unshare", *user, *spaces, "sh", "-c", enter, "-")


@pytest.fixture
def cgroup():
    needs_root()
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    top = next(Path(fields[1]) for fields in mounts if fields[2] == "cgroup2")
    made = (
        top
        / Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
        / f"opstat-test-{os.getpid()}.scope"
    )
    made.mkdir()
    yield made, f"/{made.relative_to(top)}"
    wait_until(lambda: not (made / "cgroup.procs").read_text())
    made.rmdir()


@pytest.mark.parametrize("clock", ["auto", "kernel"])
def test_program_is_counted_rightly_and_has_its_cgroup(cgroup, machine, clock):
    folder, name = cgroup
    machine.start_daemon("-e", "page-faults,minor-faults", "--clock", clock)
    join = ("sh", "-c", f'echo $$ >{folder}/cgroup.procs && exec "$@"', "-")
    user = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    machine.call(*join, *user, *container(machine), "scenarios", "concurrent")
    (process,) = processes_in(
        machine.call("opstat", "report", "--format=json", **as_user(NOBODY)).stdout
    )
    assert (process["uid"], process["cgroup"], process.mishaps) == (NOBODY, name, (0, 0, 0))
    for event in ("page-faults", "minor-faults"):
        assert process.count("right", event) == (3000, 3000, 0)
    assert machine.call("opstat", "ps").stdout.split()[-1] == folder.name


@pytest.mark.parametrize("options", [[], ["--private"]])
def test_run_inside(machine, options):
    needs_root()
    machine.start_daemon()
    process = machine.run("pool", options=options, before=container(machine, user=()))
    assert process.count("parallel") == (4000, 4000, 4000)


def test_a_pid_inside_may_be_the_containers_own(machine):
    needs_root()
    machine.start_daemon()
    script = """mkfifo in out; multiplying generated again <in >out & exec 3>in 4<out; read _ <&4
        opstat record --pid $! --last=10s -o k.opstat; opstat ps --format=json >ps.json
        opstat report --pid $! --format=json >own.json
        opstat report --pid $(grep -m 1 -oP '"pid": \\K\\d+' ps.json) --format=json >hosts.json
        ! opstat report --pid 4000000"""
    machine.call(*container(machine, user=(), time=()), "sh", "-ec", script)
    for name in ("own", "hosts"):
        (process,) = processes_in((machine.folder / f"{name}.json").read_text())
        assert process["command"] == "multiplying" and process["calls"] > 0
    (listed,) = json.loads((machine.folder / "ps.json").read_text())["processes"]
    assert listed["arguments"] == ["multiplying", "generated", "again"]
    assert kernels_of(from_capture(machine)) == KERNELS


def test_root_inside_sees_only_its_container_and_no_kernel_mode(machine):
    needs_root()
    machine.start_daemon()
    outside = machine.start_server()
    inside = container(machine, user=())
    for _ in range(20):  # more containers than may call at once
        listed = machine.call(
            *inside, "sh", "-c", "scenarios recursion; opstat ps --format=json"
        ).stdout
        assert [process["calls"] for process in json.loads(listed)["processes"]] == [3]
    machine.call(*inside, "opstat", "watch", "--pid", outside.pid, status=1)
    refused = machine.call(*inside, "opstat", "run", "-e", "page-faults:k", "true", status=125)
    assert "kernel mode" in refused.stderr


def test_rootless_container_is_its_makers(machine):
    alice = as_user(NOBODY)
    daemon = machine.start_daemon(config="limits.processes = 1")
    script = "echo made; read _; exec setpriv --reuid=0 --regid=0 --keep-groups scenarios server"
    server = machine.start("unshare", "--user", "--keep-caps", "sh", "-c", script, **alice)
    server.expect("made")
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{server.pid}/{name}").write_text("0 200000 1")
    server.go_on()
    server.expect("ready")
    server.serve(3)
    process = machine.report(server, **alice)
    assert (process["uid"], process.count("request")[0]) == (200_000, 300)
    assert machine.listed(**as_user(NOBODY - 1)) == {}
    machine.start_server(**alice)
    assert f"user {NOBODY} has reached" in daemon.log.read_text()
