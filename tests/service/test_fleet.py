"""Other people's clients: Prometheus, promtool and grpcurl."""

import json
import re
import shutil
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from tests.system.certificates import CONFIG, make_certificates
from tests.system.harness import NOBODY, PATIENCE, SOURCE, as_user, wait_until
from tests.system.test_metrics import config, scrape_with

TOOLS = SOURCE / ".cache/clients"
RULES = SOURCE / "packaging/prometheus-rules.yml"
PROMTOOL = TOOLS / "prometheus/usr/bin/promtool"


def test_prometheus_sums_an_ops_faults_over_two_daemons(machine):
    ports = []
    for name, requests in (("one", 3), ("other", 4)):
        machine.env["OPSTAT_DIR"] = str(machine.folder / name)
        ports.append(machine.start_daemon(config=config()).port_of("/metrics"))
        machine.start_server().serve(requests)
    job = {
        "job_name": "opstat",
        "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}],
    }
    often = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    settings = {"global": often, "scrape_configs": [job], "rule_files": [str(RULES)]}
    (machine.folder / "prometheus.yml").write_text(json.dumps(settings))
    log = machine.folder / "prometheus.log"
    with log.open("w") as file:
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        options += ["--web.listen-address=127.0.0.1:0"]
        prometheus = machine.start(PROMTOOL.with_name("prometheus"), *options, stderr=file)
    wait_until(lambda: "Server is ready" in log.read_text() or prometheus.poll() is not None)
    address = re.search(r'"Listening on" address=(\S+)', log.read_text())[1]

    def query(text):
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}"
        answer = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url))
        return [float(each["value"][1]) for each in answer["data"]["result"]]

    wait_until(lambda: query('sum(opstat_op_duration_seconds_count{op="request"})') == [7])
    assert query('sum(opstat_op_events_total{op="request", event="page-faults"})') == [700]
    server = machine.started[3]
    per_call = 'op_event:opstat_op_events_per_call:ratio_rate5m{op="request", event="page-faults"}'
    wait_until(lambda: server.serve(1) or query(per_call) == [pytest.approx(100)])


def test_promtool_accepts_the_rules_and_the_metrics_with_awkward_names(machine):
    daemon = machine.start_daemon(config=config())
    machine.call("scenarios", "names")
    machine.call("scenarios", "iterations", 3)
    machine.call(PROMTOOL, "check", "rules", RULES)
    machine.call(PROMTOOL, "check", "metrics", input=scrape_with(daemon, 9, op="softmax"))


@pytest.fixture
def grpcurl(machine):
    program = shutil.copy(TOOLS / "grpcurl/bin/grpcurl", machine.folder)

    def call(*words, request=None, options=(), **user):
        where = () if options else ("-plaintext", f"unix://{machine.sockets}/api.sock")
        command = [program, "-d", json.dumps(request or {}), *options, *where, *words]
        done = subprocess.run(
            command, capture_output=True, timeout=PATIENCE, **machine.options(user)
        )
        return done.stdout + done.stderr

    return call


def test_grpcurl_by_reflection_on_both_sockets(machine, grpcurl):
    make_certificates(machine.folder / "pki")
    daemon = machine.start_daemon(config=CONFIG)
    machine.start_server().serve(1)

    def tls(name):
        own = ("-cert", f"pki/{name}/cert.pem", "-key", f"pki/{name}/key.pem") if name else ()
        return (
            "-cacert",
            "pki/ca.pem",
            *own,
            "-connect-timeout",
            "2",
            f"localhost:{daemon.port_of('remote viewers')}",
        )

    for options in ((), tls("dashboard")):
        assert "opstat.v1.Opstat.Watch" in grpcurl("list", "opstat.v1.Opstat", options=options)
        health = grpcurl(
            "grpc.health.v1.Health/Check", request={"service": "opstat.v1.Opstat"}, options=options
        )
        assert '"SERVING"' in health
        assert '"request"' in grpcurl("opstat.v1.Opstat/GetReport", options=options)
    assert "Failed to" in grpcurl("list", options=tls(None))
    assert "PermissionDenied" in grpcurl(
        "opstat.v1.Opstat/Run", request={"pid": 1}, options=tls("laptop")
    )


def test_no_call_reaches_another_users_process(machine, grpcurl):
    alice, bob = as_user(NOBODY), as_user(NOBODY - 1)
    machine.start_daemon(mode="sampled")
    server = machine.start_server(**alice)
    record = machine.start("opstat", "record", "--mode=exact", "-o", "own.opstat", **alice)
    wait_until(lambda: machine.listed()[server.pid]["mode"] == "exact")
    pid = {"pid": server.pid}
    run = pid | {"start_ticks": Path(f"/proc/{server.pid}/stat").read_text().split()[21]}
    requests = [
        ("GetReport", pid),
        ("Watch", pid | {"interval_ns": 10**7}),
        ("Run", run),
        ("Record", {"run": run}),
        ("Record", {"running": pid}),
        ("Record", {"past": pid | {"duration_ns": 10**9}}),
    ]
    for method, request in requests:
        answer = grpcurl(f"opstat.v1.Opstat/{method}", request=request, **bob)
        assert "NotFound" in answer and "scenarios" not in answer
    assert "scenarios" not in grpcurl("opstat.v1.Opstat/GetReport", **bob)
    for number in range(1, 10):
        grpcurl("opstat.v1.Opstat/StopRecording", request={"id": number}, **bob)
    assert record.poll() is None and list(machine.listed()) == [server.pid]
    # Outside a container it only repeats the number, so it does not tell which processes exist.
    for number in (server.pid, 2**22 + 1):
        found = grpcurl("opstat.v1.Opstat/FindProcess", request={"own_pid": number}, **bob)
        assert json.loads(found) == {"pid": number}
    methods = set(re.findall(r"Opstat\.(\w+)", grpcurl("list", "opstat.v1.Opstat")))
    others = {"FindProcess", "StopRecording", "TryEvents"}
    assert methods == {method for method, _ in requests} | others
