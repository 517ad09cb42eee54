"""Stock servers with several requests at once."""

import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtimes.stock import MINILM, PROGRAMS, ROOT, SMOLLM2, WHEELS, marking
from tests.system.harness import sum_of, wait_until

SERVER = (WHEELS, PROGRAMS / "serve_minilm.py", MINILM)


def cpu_ns_in(process, is_chosen=lambda name: True, key="self"):
    ops = (op for op in process.stage("steady")["ops"] if is_chosen(op["name"]))
    return sum(op["counters"]["task-clock"][key] for op in ops)


@pytest.mark.parametrize("runtime", [[], ["--openvino"]], ids=["onnxruntime", "openvino"])
def test_four_requests_at_once_leave_little_unattributed(machine, runtime):
    process = marking(machine, *SERVER, "--callers=4", "--threads=3", *runtime)
    steady = process.stage("steady")
    share = steady["unattributed"]["task-clock"] / steady["total"]["task-clock"]
    print(f"{share:.1%} is unattributed")
    assert share < 0.05
    assert cpu_ns_in(process, key="workers") > 0


def check_own_work(process, truth, is_chosen=lambda name: True):
    """A model's ops have its own threads' time, but for what the runtime spends between nodes."""
    own = [thread for thread in process["threads"] if thread["tid"] in truth["threads"]]
    whole = truth["cpu_ns"]
    between = sum_of(own, "task-clock") - sum(sum_of(each["ops"], "task-clock") for each in own)
    counted = cpu_ns_in(process, is_chosen)
    print(
        f"The ops have {counted / whole:.1%} of its threads' time, and none {between / whole:.1%}"
    )
    assert counted == pytest.approx(whole - between, rel=0.05)
    assert between < 0.2 * whole


def test_two_models_at_once_each_get_their_own_work(machine):
    process = marking(machine, *SERVER, "--callers=2", "--tokens", 256, 64)
    first, second = json.loads(machine.output)
    check_own_work(process, first, lambda name: "#2/" not in name)
    check_own_work(process, second, lambda name: "#2/" in name)


def test_a_busy_bystander_is_charged_to_no_op(machine):
    process = marking(machine, *SERVER, "--threads=1", "--bystander")
    (truth,) = json.loads(machine.output)
    assert cpu_ns_in(process, key="workers") == 0
    check_own_work(process, truth)


def test_one_command_finds_the_prefill_that_stalls_llama_server(machine):
    machine.start_daemon(mode=None)
    variables = machine.call("opstat", "env").stdout.split()
    command = (ROOT / "llama/bin/llama-server", "-m", SMOLLM2, "-t", 2, "-np", 4, "-c", 4096)
    log = machine.folder / "server.log"
    with log.open("w") as file:
        address = ("--host", "127.0.0.1", "--port", 0)
        server = machine.start("env", *variables, *command, *address, stdout=file, stderr=file)
    url = wait_until(lambda: re.search(r"listening on (http\S+)", log.read_text()))[1]

    def complete(tokens):
        body = {"prompt": list(range(100, 100 + tokens)), "n_predict": 8, "cache_prompt": False}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        answer = opener.open(f"{url}/completion", json.dumps(body | {"ignore_eos": True}).encode())
        return json.load(answer)["timings"]

    with ThreadPoolExecutor(4) as clients:
        longest = list(clients.map(complete, [5] * 6 + [400] + [5] * 5))[6]
    report = ("opstat", "report", "--pid", server.pid, "--by=inference")
    print(machine.call(*report).stdout, longest)
    (process,) = json.loads(machine.call(*report, "--format=json").stdout)["processes"]
    slowest = process["inferences"][0]
    assert slowest["phase"] == "prefill"
    # The batch also has the next token, or the prompt, of each other client.
    assert 400 <= slowest["tokens"] <= 400 + 3 * 5
    assert slowest["wall_ns"] / 1e6 == pytest.approx(longest["prompt_ms"], rel=0.03)
