"""Pods' names, from cgroups and files like the kubelet's. tests/service has a real kubelet."""

import csv
import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.system.harness import SOURCE, as_user, needs_root, wait_until
from tests.system.test_metrics import config, scrape, scrape_with, total

CALLS = "opstat_op_duration_seconds_count"
NAMES = {"namespace": "shop", "pod": "llm-7d4b9c-x2x.a", "container": "model-server"}
DAEMON = 61787


class Node:
    def __init__(self, machine, pod, stack):
        self.pod, self.stack = pod, stack
        self.logs = machine.folder / "containers"
        self.logs.mkdir()
        self.config = config(more=f"[kubernetes]\ncontainer_logs = '{self.logs}'")

    def container(self, digit):
        """Before a command that is to run in the container whose id repeats this digit."""
        cgroup = self.pod / f"cri-containerd-{digit * 64}.scope"
        cgroup.mkdir()
        self.stack.callback(cgroup.rmdir)
        self.stack.callback(wait_until, lambda: not (cgroup / "cgroup.procs").read_text())
        return "sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "-"

    def name(self, digit, **other):
        name = "{pod}_{namespace}_{container}-".format(**NAMES | other) + digit * 64
        (self.logs / f"{name[:251]}.log").symlink_to("/var/log/pods/absent")


@pytest.fixture
def node(machine):
    needs_root()
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    top = next(Path(fields[1]) for fields in mounts if fields[2] == "cgroup2")
    own = Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
    pod = top / own / f"kubepods-pod{os.getpid()}.slice"
    pod.mkdir()
    with ExitStack() as stack:
        stack.callback(pod.rmdir)
        yield Node(machine, pod, stack)
        for started in machine.started[1:]:
            started.kill()


def test_ps_and_reports_name_the_pod(machine, node):
    machine.start_daemon(config=node.config)
    node.name("a")
    node.name("b", pod="p" * 200)  # so that the kubelet cuts the id short
    (node.logs / "stray-.log").touch()
    named, long, unnamed = (machine.start_server(*node.container(digit)) for digit in "abc")
    named.serve(3)
    listed = machine.listed()
    assert NAMES.items() <= listed[named.pid].items()
    assert listed[long.pid]["pod"] == "p" * 200 and "pod" not in listed[unnamed.pid]
    rows = csv.DictReader(machine.call("opstat", "ps", "--format=csv").stdout.splitlines())
    pods = {int(row["pid"]): [row[key] for key in NAMES] for row in rows}
    assert (pods[named.pid], pods[unnamed.pid]) == ([*NAMES.values()], ["", "", ""])
    title = "pod {namespace}/{pod}, container {container}\n".format(**NAMES)
    table = machine.call("opstat", "ps").stdout
    assert re.search(rf"^PID .* CGROUP\n{unnamed.pid} .*\n\n{title}PID .*\n{named.pid} ", table)
    assert machine.call("opstat", "report", "--pid", named.pid).stdout.startswith(title)


def test_a_series_goes_on_when_its_container_restarts(machine, node):
    daemon = machine.start_daemon(config=node.config)
    served = 0
    for digit in "ab":
        server = machine.start_server(*node.container(digit))
        server.serve(4)
        served += 4
        scrape(daemon)  # before the kubelet has named the container
        node.name(digit)
        text = scrape_with(daemon, served, op="request", cgroup="", **NAMES)
        assert len(re.findall(f'^{CALLS}.*op="request"', text, re.M)) == 1
        faults = total(text, "opstat_op_events_total", op="request", event="page-faults", **NAMES)
        assert faults == 100 * served
        server.finish()


def test_two_pods_have_series_of_their_own(machine, node):
    daemon = machine.start_daemon(config=node.config)
    for digit, requests in (("a", 2), ("b", 5)):
        node.name(digit, pod=digit)
        machine.start_server(*node.container(digit)).serve(requests)
    text = scrape_with(daemon, 7, op="request")
    assert [total(text, CALLS, op="request", pod=pod) for pod in "ab"] == [2, 5]


def test_a_pod_keeps_its_name_when_the_kubelet_has_removed_it(machine, node):
    machine.start_daemon(config=node.config)
    node.name("a")
    server = machine.start_server(*node.container("a"))
    server.finish()
    wait_until(lambda: not machine.listed()[server.pid]["running"])
    next(node.logs.iterdir()).unlink()
    assert machine.listed()[server.pid]["pod"] == NAMES["pod"]


def test_without_the_configuration_a_series_has_its_cgroup(machine, node):
    daemon = machine.start_daemon(config=config())
    node.name("a")
    machine.start_server(*node.container("a")).serve(1)
    text = scrape_with(daemon, 1, op="request")
    assert f'{"a" * 64}.scope"' in text and "pod=" not in text


def test_it_says_when_its_user_cannot_read_the_names(machine, node):
    node.logs.chmod(0o750)
    log = machine.start_daemon(f"--uid={DAEMON}", config=node.config).log.read_text()
    assert f"pods have no names until it can read {node.logs}: Permission denied" in log


def test_its_rings_are_no_smaller_as_another_user(machine):
    needs_root()

    def ring_bytes(*options):
        daemon = machine.start_daemon(*options, before=("prlimit", "--memlock=65536"))
        machine.start_server().serve(1)
        maps = Path(f"/proc/{daemon.pid}/maps").read_text()
        daemon.kill()
        daemon.wait()
        rings = re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.M)
        machine.started[-1].kill()
        return max(int(end, 16) - int(start, 16) for start, end in rings)

    assert ring_bytes(f"--uid={DAEMON}") == ring_bytes()


def test_the_daemon_becomes_another_user_and_still_counts(machine):
    needs_root()
    daemon = machine.start_daemon(f"--uid={DAEMON}")
    for thread in Path(f"/proc/{daemon.pid}/task").iterdir():
        status = dict(line.split(":", 1) for line in (thread / "status").read_text().splitlines())
        assert status["Uid"].split() == status["Gid"].split() == [str(DAEMON)] * 4
        assert not status["Groups"].strip() and int(status["CapPrm"], 16) in (0, 1 << 14)
    server = machine.start_server()
    server.serve(3)
    assert machine.report(server).count("request") == (300, 300, 0)


def test_an_ordinary_user_cannot_become_another(machine):
    errors = machine.call("opstatd", "--uid=1", status=1, **as_user(DAEMON)).stderr
    assert "takes CAP_SETUID" in errors


@pytest.mark.parametrize("own", ["", "/app:/more"])
def test_python_gets_the_adapters_in_front_of_its_own_path(machine, own):
    folder = machine.installed / "lib/opstat"
    variables = f"OPSTAT_PYTHONPATH={folder}/python", f"LD_PRELOAD={folder}/libopstat-adapters.so"
    enter = "env", *variables, f"PYTHONPATH={own}", "bash", "-c"
    child = "import os, sys; print(os.environ['PYTHONPATH'], '_opstat_adapters' in sys.modules)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    printed = machine.call(*enter, 'echo "[$PYTHONPATH]"; /usr/bin/python3 -c "$0"', parent).stdout
    assert printed.split() == [f"[{own}]", f"{folder}/python:{own}".rstrip(":"), "True"]


def test_the_patch_has_the_variables_of_opstat_env(machine):
    clean = "env", "-i", machine.installed / "bin/opstat", "env", "--overhead=1%"
    printed = machine.call(*clean).stdout.replace(str(machine.installed), "/opt/opstat")
    wanted = dict(line.split("=", 1) for line in printed.splitlines())
    wanted["OPSTAT_PYTHONPATH"] = wanted.pop("PYTHONPATH")
    assert wanted.pop("LD_PRELOAD") in (SOURCE / "packaging/Containerfile").read_text()
    patch = (SOURCE / "packaging/kubernetes/adapters.yaml").read_text()
    assert dict(re.findall(r'name: (\w+), value: "?(.*?)"?}', patch)) == wanted


@pytest.mark.parametrize("variables", [["OPSTAT_ADAPTERS=auto"], []])
def test_a_program_that_has_lost_its_variables_gets_no_adapters(machine, variables):
    needs_root()
    (machine.folder / "etc").mkdir()
    (machine.folder / "etc/ld.so.preload").write_text(
        f"{machine.installed}/lib/opstat/libopstat-adapters.so"
    )
    script = 'mount --bind etc /etc && exec env -u OPSTAT_ADAPTERS OMP_NUM_THREADS=2 "$@"'
    command = "unshare", "--mount", "sh", "-c", script, "-", *variables, "teams"
    process = machine.run_all(*command, options=["--adapter=none", "--scope=thread"])[0]
    assert (process.count("large")[2] >= 6000) == bool(variables)
