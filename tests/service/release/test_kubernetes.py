"""The commands of docs/kubernetes.md on a real cluster of one node. The tests go in this order."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.service.release.made import tarball
from tests.service.release.node import start_node
from tests.system.harness import BUILD, SOURCE, processes_in, wait_until
from tests.system.test_metrics import total

pytestmark = pytest.mark.release

_, START, PATCH, READ, EXPLAIN = re.findall(
    r"```sh\n(.*?)```", (SOURCE / "docs/kubernetes.md").read_text(), re.S
)
# The API server refuses unknown and repeated fields.
SHELL = """IMAGE=registry.example/mine:1; set -o pipefail
    kubectl() { timeout 120 kubectl --warnings-as-errors "$@"; }
"""
SERVICE = "kubectl -n opstat exec daemonset/opstat --"
IN_POD = "kubectl exec deployment/llm -c model --"
SERVER_IMAGE = """FROM base
COPY pod_server.py /
RUN mkdir /app && touch /app/of_the_image.py
ENV PYTHONPATH=/app LD_PRELOAD=libanl.so.1 USER=server OMP_NUM_THREADS=2
CMD ["/pytorch/bin/python", "/pod_server.py"]
"""
DEPLOYMENT = """apiVersion: apps/v1
kind: Deployment
metadata: {name: llm}
spec:
  selector: {matchLabels: {app: llm}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: llm}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: model
          image: registry.example/llm:1
          securityContext: {readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          resources: {limits: {cpu: 500m, memory: 1Gi}}
          volumeMounts: [{name: pytorch, mountPath: /pytorch}]
      volumes: [{name: pytorch, hostPath: {path: /pytorch}}]
"""
ALONE = """apiVersion: v1
kind: Pod
metadata: {name: alone}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: alone
      image: registry.example/alone:1
      command: [sleep, infinity]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [ADDED]}}
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with start_node(tmp_path_factory.mktemp("node")) as node:
        shutil.copytree(SOURCE / "packaging", node.shared / "packaging")
        (node.shared / "build").mkdir()
        shutil.copy(tarball(), node.shared / "build")
        shutil.copy(Path(__file__).with_name("pod_server.py"), node.shared / "build")
        (node.shared / "server").write_text(SERVER_IMAGE)
        (node.shared / "llm.yaml").write_text(DEPLOYMENT)
        node.build("mine:1", "packaging/Containerfile", "build")
        node.build("llm:1", "server", "build")
        node.run("kubectl apply -f llm.yaml")
        node.run(SHELL + START + PATCH)
        yield node


def log_of(node):
    return node.run("kubectl logs deployment/llm -c model", status=None)


def serve(node):
    """20 requests."""
    before = wait_until(lambda: "ready" in (log := log_of(node)) and log).count("served")
    node.run(f"{IN_POD} sh -c 'kill -USR1 1'")
    wait_until(lambda: log_of(node).count("served") > before)


def pod_of(node, namespace="default"):
    (pod,) = node.get(f"pods -n {namespace}")["items"]
    return pod


def labels_of(node):
    return {"namespace": "default", "pod": pod_of(node)["metadata"]["name"], "container": "model"}


def wait_for_calls(node, calls):
    """Returns the series of a layer's kernel."""
    url = f"http://{pod_of(node, 'opstat')['status']['podIP']}:9877/metrics"
    name, labels = "opstat_op_duration_seconds_count", {"op": "up", **labels_of(node)}
    text = wait_until(
        lambda: total(text := node.run(f"curl -sS {url}"), name, **labels) >= calls and text
    )
    assert total(text, name, **labels) == calls
    return re.findall(f'^{name}{{.*op="up".*}}', text, re.M)


def test_an_unchanged_pod_gives_layers_under_its_name(node):
    serve(node)
    assert json.loads(log_of(node).splitlines()[0]) == {"ready": 1, "preloaded": True}
    assert pod_of(node)["status"]["qosClass"] == "Guaranteed"
    printed = node.run(SHELL + READ)
    title = "pod {namespace}/{pod}, container {container}\n".format(**labels_of(node))
    assert printed.count(title) == 2 and re.search(r"^down +\S*(linear|Linear)", printed, re.M)
    (process,) = processes_in(node.run(f"{SERVICE} opstat report --format=json"))
    assert labels_of(node).items() <= process.items() and process["uid"] == 1000
    assert process.calls["up"] == process.calls["down"] == 20 and process.mishaps == (0, 0, 0)
    assert process["total"]["task-clock"] > 0 and process["cpu_quota"]["cpus"] == 0.5


def test_explain_in_the_pod_uses_the_pods_roofs(node):
    printed = node.run(SHELL + EXPLAIN)
    assert "quota of 0.5 CPUs" in printed and re.search(r"^down .* \d+%", printed, re.M)


def test_the_broker_opens_the_pods_libraries(node):
    serve(node)
    (process,) = processes_in(node.run(f"{SERVICE} opstat report --by=symbol --format=json"))
    assert any(
        code["file"].startswith("/pytorch") and code.get("symbol") for code in process["code"]
    )


def test_the_daemon_is_not_root_and_reads_no_log(node):
    status = node.run("cat $(grep -lx 'Name:.opstatd' /proc/*/status)")
    assert re.search(r"^Uid:(\t61787){4}$", status, re.M)
    assert re.search(r"^CapPrm:\t0+4000$", status, re.M) and "Seccomp:\t2" in status
    assert node.run(f"{SERVICE} sh -c 'cat /var/log/containers/llm*'", status=1) == ""


def test_a_series_goes_on_when_the_container_restarts(node):
    series = wait_for_calls(node, 40)
    node.run(f"{IN_POD} sh -c 'kill 1'")
    wait_until(lambda: pod_of(node)["status"]["containerStatuses"][0]["restartCount"])
    wait_until(lambda: pod_of(node)["status"]["containerStatuses"][0]["ready"])
    serve(node)
    assert wait_for_calls(node, 60) == series and len(series) == 1


def test_the_pod_outlasts_the_service_and_is_counted_again(node):
    node.run("kubectl -n opstat delete daemonset opstat --cascade=foreground")
    serve(node)
    node.run(SHELL + START)

    def is_counted():
        serve(node)
        report = json.loads(node.run(f"{SERVICE} opstat ps --format=json"))
        return any(process["calls"] for process in report["processes"])

    wait_until(is_counted)
    assert pod_of(node)["status"]["containerStatuses"][0]["restartCount"] == 1


def test_a_restricted_pod_counts_by_itself_and_says_what_would_give_more(node):
    """Under containerd's own default filter, which refuses perf_event_open."""
    shutil.copy(BUILD / "test-bin/scenarios", node.shared / "build")
    (node.shared / "alone").write_text("FROM base\nCOPY scenarios /\nADD opstat-*.tar.gz /opt/")
    node.build("alone:1", "alone", "build")
    node.run("""kubectl create namespace closed
        kubectl label namespace closed pod-security.kubernetes.io/enforce=restricted""")

    def notes_of_run(namespace, added):
        (node.shared / "alone.yaml").write_text(ALONE.replace("ADDED", added))
        run = "/opt/opstat-*/bin/opstat run --report=- --format=json -- /scenarios concurrent"
        report = node.run(f"""k() {{ kubectl -n {namespace} "$@"; }}
            k apply -f alone.yaml >&2; k wait --for=condition=Ready pod/alone >&2
            k exec alone -- sh -c '{run}'""")
        (process,) = processes_in(report)
        assert process.count("right") == (3000, 3000, 0)
        return process["notes"]

    (note,) = notes_of_run("closed", "")
    assert note.startswith("Missing: ") and "add PERFMON to its securityContext" in note
    assert notes_of_run("default", "PERFMON") == []
