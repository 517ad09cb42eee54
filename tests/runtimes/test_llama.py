"""conda-forge's llama.cpp with the trained SmolLM2-135M-Instruct, against its scheduler's graph."""

import collections
import json
import sys

import pytest

from tests.runtimes.stock import (
    PROGRAMS,
    ROOT,
    SMOLLM2,
    WHEELS,
    answer,
    beside_another_library,
    compile_decoder,
    marking,
    named_share,
    share_with_work,
    work_in,
)
from tests.system.harness import sum_of

VIEWS = ("", "NONE", "VIEW", "RESHAPE", "PERMUTE", "TRANSPOSE")


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    return compile_decoder(tmp_path_factory.mktemp("llama") / "decode"), SMOLLM2


def nodes_of(process):
    """As the graph has them: a fused pair is two."""
    nodes = collections.Counter()
    for op in process["ops"]:
        *fused, kind = op["type"].split()[0].split("+")
        nodes[f"{op['name']}|{kind}"] += op["calls"]
        for each in fused:
            nodes[f"{op['details']['Fused with']}|{each}"] += op["calls"]
    return nodes


def idle_spinning(process, printed, threads):
    """What workers spin away in steady inferences while the caller is between two nodes.

    On a busy machine that has no bound, since the caller may be waiting for a CPU. It is what the
    caller's own counter does not explain of the time outside ops, and at most the gaps' wall time.
    """
    steady = process.stage("steady")
    in_ops = [op["counters"]["task-clock"] for op in steady["ops"]]
    callers_outside = printed["steady_cpu_ns"] - sum(cpu["self"] - cpu["workers"] for cpu in in_ops)
    gaps_ns = steady["time_ns"]["total"] - sum(op["time_ns"]["self"] for op in steady["ops"])
    of_workers = steady["outside_ops"]["task-clock"] - max(callers_outside, 0)
    return min(max(of_workers, 0), (threads - 1) * gaps_ns)


# A prompt of 40 tokens sends its matmuls to the BLAS back end.
@pytest.mark.parametrize(("prompt", "threads"), [(40, 2), (4, 1)])
def test_nodes_are_the_graphs_and_the_output_is_unchanged(machine, decode, prompt, threads):
    command = (*decode, prompt, 16, threads)
    graph = answer(machine, *command, "graph")["ops"]
    process = marking(machine, *command)
    printed = json.loads(machine.output)
    assert printed["output"] == answer(machine, *command)["output"]
    nodes = nodes_of(process)
    print(f"{len(nodes)} nodes, {nodes.total()} calls")
    assert nodes == {
        name: calls for name, calls in graph.items() if name.split("|")[-1] not in VIEWS
    }
    assert process.ops["attn_norm-0"]["type"] == "RMS_NORM+MUL"
    assert process.stage("steady")["iterations"] == 16
    assert named_share(process, leaving_out=idle_spinning(process, printed, threads)) >= 0.95

    # The BLAS back end starts threads to convert the weights, and they work for its nodes.
    brief = [thread for thread in process["threads"] if thread.get("marks") is False]
    assert prompt < 32 or sum(sum_of(thread["ops"], "task-clock") for thread in brief) > 0

    phases = {phase["name"]: phase["calls"] for phase in process["phases"]}
    assert phases == {"prefill": process["calls"] // 17, "decode": process["calls"] // 17 * 16}
    up = next(op for op in process.stage("steady")["ops"] if op["name"] == "ffn_up-7")
    assert up["details"] == {"Layer": "7", "Weight": "blk.7.ffn_up.weight", "Weight type": "q8_0"}
    assert (up["shape"], up["work"]["flops"]) == ("q8_0[576,1536] f32[576,1]", 2 * 576 * 1536)
    types = {row["name"]: row for row in process["types"]}
    assert types["MUL_MAT ffn_up"]["calls"] == types["MUL_MAT attn_q"]["calls"] == 30 * 17
    cpu = types["MUL_MAT ffn_up"]["counters"]["task-clock"]
    assert (0 < cpu["waiting"] < cpu["self"], cpu["workers"] > 0.2 * cpu["self"]) == (
        threads > 1,
    ) * 2


@pytest.mark.parametrize("quantisation", ["Q8_0", "Q4_0"])
def test_a_step_reads_the_files_weights_and_the_cache_so_far(machine, decode, quantisation):
    model = SMOLLM2
    if quantisation != "Q8_0":
        model = machine.folder / "model.gguf"
        quantize = ROOT / "llama/bin/llama-quantize"
        machine.call(quantize, "--allow-requantize", SMOLLM2, model, quantisation, 1)
    sizes = answer(machine, WHEELS, PROGRAMS / "ggufs.py", "sizes", model)
    process = marking(machine, decode[0], model, 3, 5, 1)
    ops = process.stage("steady")["ops"]
    assert [op["name"] for op in ops if "work" not in op] == []
    assert share_with_work(process) >= 0.9
    # The table of embeddings is also the last layer's weights.
    one_row = sizes["token_embd.weight"] // 49152
    assert work_in(ops, "weight_bytes") == 5 * (sum(sizes.values()) + one_row)
    # Each step writes a key and a value in each block, and reads those so far, of 256 cells.
    cells = sum(range(4, 9))
    assert work_in(ops, "kv_cache_bytes") == 30 * 2 * (3 * 64 * 2) * (5 + cells)
    attention = [op for op in ops if op["type"] == "FLASH_ATTN_EXT"]
    assert work_in(attention, "flops") == 30 * 9 * 2 * (64 + 64) * cells
    kinds = ("weight_bytes", "kv_cache_bytes", "activation_bytes")
    assert sum(work_in(ops, kind) for kind in kinds) == pytest.approx(work_in(ops, "bytes"))
    types = {(op["type"].split()[0], *op["work"]["types"]) for op in ops if op["work"]["flops"]}
    assert types == {("MUL_MAT", "int8"), ("FLASH_ATTN_EXT", "f16")}
    (prompt,) = (op for op in process.stage("first")["ops"] if op["name"] == "__fattn__-0")
    assert prompt["work"]["flops"] == 9 * 2 * (64 + 64) * (1 + 2 + 3)


def test_a_token_reads_only_the_experts_that_it_chooses(machine, decode):
    sizes = answer(machine, WHEELS, PROGRAMS / "ggufs.py", "experts", "experts.gguf")
    ops = marking(machine, decode[0], "experts.gguf", 3, 2, 1).stage("steady")["ops"]
    assert [op["name"] for op in ops if "work" not in op] == []
    products = [op for op in ops if op["type"].startswith("MUL_MAT_ID")]
    assert len(products) == 3
    for op in products:
        assert op["work"]["weight_bytes"] == sizes[op["details"]["Weight"]] * 2 // 8
        assert (op["work"]["flops"], op["work"]["types"]) == (2 * 2 * 64 * 96, ["f16"])


def test_stock_program_says_the_same(machine):
    command = [ROOT / "llama/bin/llama-completion", "-m", SMOLLM2, "-p", "The capital of France is"]
    command += ["-n", 8, "-t", 2, "--temp", 0, "-no-cnv"]
    process = marking(machine, *command)
    assert machine.output == machine.call(*command).stdout
    assert "Paris" in machine.output
    assert "llama.cpp" in process["runtimes"]
    phases = {phase["name"]: phase["iterations"] for phase in process.stage("steady")["phases"]}
    assert phases == {"prefill": 1, "decode": 7}


def test_two_models_are_two_rows(machine, decode):
    process = marking(machine, *decode, 2, 2, 2, "twice")
    assert process.calls["ffn_up-0"] == process.calls["SmolLM2#2/ffn_up-0"] == 3
    assert process.count("SmolLM2#2/result_output", "task-clock")[2] > 0
    assert process.stage("first")["iterations"] == 2


@pytest.mark.parametrize(("mode", "told"), [("errors", "saw no op"), ("bypass", "past the hook")])
def test_refused_batches_and_a_way_past_the_hook_get_a_note(machine, decode, mode, told):
    command = (decode[0], ROOT / "models/stump.gguf", 4, 3, 2, mode)
    process = marking(machine, *command)
    assert json.loads(machine.output)["output"] == answer(machine, *command)["output"]
    assert process.calls["ffn_up-0"] == 4
    assert [told in note for note in process["notes"]] == [True]


def test_loaded_late_beside_another_library_and_forked(machine):
    library = compile_decoder(machine.folder / "decode.so", "-shared", "-fPIC")
    words = [b"", bytes(SMOLLM2), b"2", b"3", b"2", b"fork"]
    load = f"import ctypes as c; c.CDLL('{library}').main(6, (c.c_char_p * 6)(*{words}))"
    beside_another_library(machine)
    process = marking(machine, sys.executable, "-c", load)
    assert process.calls["ffn_up-0"] == 4
    assert process.count("result_output", "task-clock")[2] > 0


@pytest.mark.patient
def test_simulated_misses_are_the_weights(machine, decode):
    command = (decode[0], ROOT / "models/stump.gguf", 1, 1, 2)
    process = marking(machine, *command, options=["--simulate", "--cache=ll=1M"])
    misses = {op["name"]: op["counters"]["cache-misses"] for op in process.stage("steady")["ops"]}
    for name, weights in (("ffn_up-1", 576 * 1536), ("result_output", 576 * 4096)):
        assert misses[name]["method"] == "simulated"
        assert misses[name]["self"] == pytest.approx(weights * 34 / 32 / 64, rel=0.05)
