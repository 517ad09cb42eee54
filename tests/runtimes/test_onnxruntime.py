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
)

SCRIPT = [WHEELS, PROGRAMS / "minilm.py", MINILM]
CASES = [WHEELS, PROGRAMS / "onnx_cases.py"]
OLD = ROOT / "old-onnxruntime"


def nodes_of(process):
    return {f"{op['name']} {op['type']}": op["calls"] for op in process["ops"]}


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
