"""The makers' ONNX Runtime with the trained all-MiniLM-L6-v2, against its own profiler."""

import json

import pytest

from tests.runtimes.stock import (
    MINILM,
    PROGRAMS,
    ROOT,
    WHEELS,
    answer,
    beside_another_library,
    compile_against,
    marking,
    named_share,
    share_with_work,
    work_in,
)

SCRIPT = [WHEELS, PROGRAMS / "minilm.py", MINILM]
CASES = [WHEELS, PROGRAMS / "onnx_cases.py"]
OLD = ROOT / "old-onnxruntime"


def nodes_of(process):
    return {f"{op['name']} {op['type']}": op["calls"] for op in process["ops"]}


def check_minilms_work(process, kind, weight_bytes):
    """It has six blocks of 384 numbers for each of 128 tokens."""
    ops = process.stage("steady")["ops"]
    runs = process.stage("steady")["iterations"]
    assert share_with_work(process) >= 0.9
    weights = 6 * (4 * 384 * 384 + 2 * 384 * 1536)
    assert work_in(ops, "flops") == runs * 2 * 128 * (weights + 6 * 2 * 128 * 384)
    dense = [op for op in ops if work_in([op], "flops") and work_in([op], "weight_bytes")]
    assert {tuple(op["work"]["types"]) for op in dense} == {(kind,)}
    # The rest is biases and scales.
    assert work_in(dense, "weight_bytes") == pytest.approx(runs * weights * weight_bytes, rel=0.01)
    words = process.ops["/embeddings/word_embeddings/Gather"]["work"]
    assert words["weight_bytes"] == 128 * 384 * weight_bytes
    assert process.ops["/encoder/layer.0/attention/self/Reshape"]["work"]["bytes"] == 0


def compile_embedder(machine, library, *flags):
    return compile_against(
        "embed.cpp",
        machine.folder / "embed",
        [OLD / "include/onnxruntime/core/session"],
        [library],
        *flags,
    )


@pytest.fixture
def library(machine):
    """The wheel's, under the name that programs look for."""
    (found,) = WHEELS.parents[1].glob("lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*")
    link = machine.folder / "libonnxruntime.so.1"
    link.symlink_to(found)
    return link


@pytest.mark.parametrize("options", [[], ["--parallel"], ["--profile"]], ids=str)
def test_nodes_are_the_profilers_and_the_output_is_unchanged(machine, options):
    own = answer(machine, *SCRIPT, 20, "--profile")
    beside_another_library(machine)
    process = marking(machine, *SCRIPT, 20, *options)
    printed = json.loads(machine.output)
    print(f"{len(own['ops'])} nodes, {process['calls']} calls")
    assert printed["output"] == own["output"]
    assert nodes_of(process) == own["ops"]
    assert printed["ops"] == (own["ops"] if "--profile" in options else {})
    assert len(list(machine.folder.glob("onnxruntime*"))) == 1 + ("--profile" in options)
    assert process.stage("steady")["iterations"] == 19
    node = process.ops["/encoder/layer.0/output/dense/MatMul"]
    assert (node["shape"], node["work"]["flops"]) == ("f32[1,128,1536]", 2 * 128 * 1536 * 384)
    if not options:
        assert named_share(process) >= 0.95
        check_minilms_work(process, "f32", 4)


def test_quantised_products_have_their_packed_weights(machine):
    machine.call(*CASES, "quantise", MINILM, "int8.onnx")
    check_minilms_work(marking(machine, *SCRIPT[:2], "int8.onnx", 10), "int8", 1)


def test_work_of_fused_nodes_is_right_or_absent(machine):
    process = marking(machine, *CASES, "work")
    found = {op["type"]: op.get("work") for op in process["ops"]}
    parts = ("flops", "weight_bytes", "kv_cache_bytes", "activation_bytes")
    work = {
        kind: each and tuple(each.get(part, 0) for part in parts) for kind, each in found.items()
    }
    assert work["Conv"] == (2 * 32 * 16 * 25, 4 * 32 * 16, 0, 4 * (16 + 32) * 25)
    assert work["QLinearMatMul"] == (2 * 5 * 8 * 16, 8 * 16 + 3 * 5, 0, 5 * (8 + 16))
    projection, products = 2 * 5 * 64 * 192, 2 * 2 * 5 * 5 * 64
    assert work["Attention"] == (projection + products, 4 * 65 * 192, 0, 2 * 4 * 5 * 64)
    assert work["MultiHeadAttention"] == (2 * 2 * 5 * 7 * 64, 0, 0, 2 * 4 * (5 + 7) * 64)
    cache = 2 * 4 * 32 * (7 + 8)  # it copies the past into the present
    assert work["GroupQueryAttention"] == (2 * 2 * 8 * 64, 0, cache, 2 * 4 * (64 + 32) + 8)
    assert work["MatMulNBits"] is work["QLinearConv"] is work["Expand"] is None


def test_program_in_cpp(machine, library):
    program = compile_embedder(machine, library)
    process = marking(machine, program, MINILM, 10)
    assert machine.output == machine.call(program, MINILM, 10).stdout
    assert nodes_of(process) == answer(machine, *SCRIPT, 10, "--profile")["ops"]
    assert process.stage("steady")["iterations"] == 9
    assert named_share(process) >= 0.95


def test_library_loaded_late(machine, library):
    plugin = compile_embedder(machine, library, "-shared", "-fPIC")
    words = [b"", bytes(MINILM), b"2"]
    load = f"import ctypes as c; c.CDLL('{plugin}').main(3, (c.c_char_p * 3)(*{words}))"
    assert set(marking(machine, WHEELS, "-c", load).calls.values()) == {2}


def test_old_version_gets_a_message_and_runs_on(machine):
    program = compile_embedder(machine, OLD / "lib/libonnxruntime.so")
    done = machine.call("opstat", "run", program, MINILM, 1)
    assert "is not an ONNX Runtime of 1.25 or later" in done.stderr
    assert done.stdout == machine.call(program, MINILM, 1).stdout


def test_two_models_with_the_same_names_are_two_rows(machine):
    process = marking(machine, *CASES, "same_names")
    assert process.calls == {"Conv_0": 3, "model#2/Conv_0": 23}
    assert process.ops["Conv_0"]["work"] == {
        "flops": 2 * 4 * 36 * 27,
        "bytes": 4 * (192 + 108 + 144),
        "weight_bytes": 0,  # its filter is an input
        "kv_cache_bytes": 0,
        "activation_bytes": 4 * (192 + 108 + 144),
        "types": ["f32"],
    }


def test_two_million_calls_in_flat_memory(machine):
    process = marking(machine, *CASES, "many_calls")
    assert process["calls"] == 2_000_000
    early_kb, late_kb = map(int, machine.output.split())
    assert late_kb - early_kb < 2000


def test_subgraph(machine):
    process = marking(machine, *CASES, "subgraph")
    assert process.calls == {"loop": 2, "keep": 10, "negate": 10}
    assert process.ops["loop"]["time_ns"]["total"] > process.ops["negate"]["time_ns"]["total"]


def test_every_way_to_run(machine):
    process = marking(machine, *CASES, "ways_to_run")
    assert machine.output == "InvalidArgument\n"
    assert process.calls == {"Conv_0": 202}


def test_providers_in_the_options_are_kept(machine):
    done = machine.call("opstat", "run", *CASES, "own_provider", MINILM)
    assert done.stdout == "['AzureExecutionProvider', 'CPUExecutionProvider']\n"
    assert "name them in providers= instead" in done.stderr


def test_forked_worker(machine):
    assert [each.calls for each in machine.run_all(*CASES, "forked") if each["calls"]] == [
        {"Conv_0": 1},
        {"Conv_0": 5},
    ]


@pytest.mark.patient
def test_simulated_misses_are_the_weights(machine, library):
    machine.call(*CASES, "save_products")
    command = [compile_embedder(machine, library), "products.onnx", 2, 1]
    process = marking(machine, *command, options=["--simulate", "--cache=ll=1M"])
    misses = {op["name"]: op["counters"]["cache-misses"] for op in process.stage("steady")["ops"]}
    node = misses["down"]
    assert node["method"] == "simulated"
    assert node["self"] == pytest.approx(1536 * 384 * 4 / 64, rel=0.05)


def test_hot_code_is_listed_under_its_node(machine):
    process = marking(machine, *SCRIPT, 20, options=["--by=symbol", "--sort=cpu"])
    code = process.stage("steady")["code"]
    assert code[0]["type"] == "MatMul"
    assert "(subgraph)" not in {row["name"] for row in code}
