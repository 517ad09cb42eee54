"""CTranslate2's wheel with trained models, against their architectures and its own outputs."""

import json
import shutil

import pytest

from tests.runtimes.release.installed import MODELS, PYTHON, SPEECH, phases_of
from tests.runtimes.stock import PROGRAMS, ROOT, answer, marking, named_share

pytestmark = [pytest.mark.release, pytest.mark.patient]

# Of whisper-tiny.
BLOCKS, WIDTH, HIDDEN, FRAMES, WORDS = 4, 384, 1536, 1500, 51865
PROMPT = 2  # tokens before the last of <|startoftranscript|><|en|><|transcribe|>


def transcribe(*arguments):
    return PYTHON, PROGRAMS / "transcribe.py", MODELS / "whisper-tiny", SPEECH, *arguments


def marked_and_unchanged(machine, command):
    process = marking(machine, *command)
    printed, plain = json.loads(machine.output), answer(machine, *command)
    assert (printed["output"], printed["errors"]) == (plain["output"], plain["errors"])
    assert (process["open_calls"], process["notes"]) == (0, [])
    return process, printed


@pytest.mark.parametrize(("compute_type", "beams"), [("float32", 1), ("int8", 5)])
def test_faster_whisper(machine, compute_type, beams):
    rounds = 3
    process, printed = marked_and_unchanged(machine, transcribe(compute_type, beams, rounds))
    ((text, tokens, *_),) = printed["output"][0]
    assert "quick brown" in text.lower()
    assert process["runtimes"] == ["CTranslate2 4.9.5"]

    phases = phases_of(process)
    steps = phases["decode"][0]
    assert phases == {
        "encoder": (rounds, None),
        "prefill": (rounds, rounds * PROMPT),
        "decode": (steps, steps),
    }
    # The last step gives the end of the text. Other beams may go on after the best one.
    fewest = rounds * (len(tokens) + 1)
    assert steps == fewest if beams == 1 else steps >= fewest
    for block in range(BLOCKS):
        assert process.calls[f"encoder/layer_{block}/self_attention"] == rounds
        assert process.calls[f"decoder/layer_{block}/ffn/linear1"] == rounds + steps
        # The keys and values of the sound are computed once.
        assert process.calls[f"decoder/layer_{block}/attention/linear1"] == rounds
    assert process.calls["Sampler"] == steps

    layers = {layer["name"]: layer for layer in process["layers"]}
    widening = layers["encoder/layer_2/ffn/linear0"]
    assert widening["shape"] == f"f32[1,{FRAMES},{WIDTH}]"
    assert widening["work"]["flops"] == 2 * FRAMES * WIDTH * HIDDEN
    assert widening["counters"]["task-clock"]["workers"] > 0
    if beams == 1:
        assert widening["work"]["bytes"] == 4 * (FRAMES * (WIDTH + HIDDEN) + WIDTH * HIDDEN)
        assert layers["decoder/projection"]["work"]["flops"] == 2 * WIDTH * WORDS

    assert named_share(process) >= 0.9
    steady = process.stage("steady")
    in_kernels = sum(
        op["counters"]["task-clock"]["self"] for op in steady["ops"] if op["role"] == "kernel"
    )
    print(f"{in_kernels / steady['total']['task-clock']:.1%} of the CPU time is in kernels")
    assert in_kernels >= 0.9 * steady["total"]["task-clock"]
    # So the inferences leave little of the program's own stopwatch out.
    inside = sum(process.stage(name)["time_ns"]["total"] for name in ("first", "steady")) / 1e9
    print(f"The inferences take {inside / sum(printed['seconds']):.1%} of transcribe()")
    assert 0.7 * sum(printed["seconds"]) < inside < sum(printed["seconds"])


def test_exceptions_pass_through_and_end_what_was_open(machine):
    process, printed = marked_and_unchanged(machine, transcribe("int8", 1, 1, "errors"))
    assert "Invalid input features" in printed["errors"][0]
    assert "No position encodings" in printed["errors"][1]
    ((_, tokens, *_),) = printed["output"][0]
    inferences = {name: count for name, (count, _) in phases_of(process).items()}
    assert inferences == {"encoder": 3, "prefill": 2, "decode": len(tokens) + 1}
    assert process.calls["encoder"] == process.calls["encoder/conv1"] + 1
    assert process.calls["decoder"] == process.calls["decoder/layer_0"] + 1


def test_replicas_share_their_rows(machine):
    process, _ = marked_and_unchanged(machine, transcribe("int8", 1, 4, "workers"))
    assert process.calls["encoder/conv1"] == 4
    assert not any("#" in name for name in process.calls)
    assert named_share(process) >= 0.9


def test_a_generator_and_a_translator_are_two_models(machine):
    command = (PYTHON, PROGRAMS / "ct2_text.py", MODELS)
    process = marking(machine, *command)
    printed = json.loads(machine.output)
    assert printed == answer(machine, *command)
    assert "▁Haus" in printed["translated"]
    continuing, translating = len(printed["continued"]), len(printed["translated"]) + 1
    assert phases_of(process) == {
        "prefill": (1, 4),
        "encoder": (1, None),
        "decode": (continuing + translating,) * 2,
    }
    assert process.calls["decoder/layer_5/ffn"] == 1 + continuing
    assert process.calls["model#2/encoder/layer_7/ffn"] == 1
    assert process.calls["model#2/decoder/layer_7/attention"] == translating
    assert process.stage("first")["iterations"] == 2


def test_an_unknown_version_says_so_and_runs_unmarked(machine):
    for folder in (ROOT / "on-pytorch").glob("lib/python3.*/site-packages/ctranslate2*"):
        shutil.copytree(folder, machine.folder / folder.name)
    (library,) = machine.folder.glob("ctranslate2.libs/libctranslate2*")
    library.symlink_to(library.rename(library.with_name("libctranslate2.so.5.0.0")))
    machine.env["PYTHONPATH"] = str(machine.folder)
    command = transcribe("int8", 1, 1)
    # The oneDNN inside it has an adapter of its own.
    assert marking(machine, *command)["runtimes"] == ["oneDNN"]
    assert "is not a CTranslate2 that opstat understands" in machine.errors
    assert json.loads(machine.output)["output"] == answer(machine, *command)["output"]


def test_a_budget_marks_every_encoder_and_some_steps(machine):
    every, printed = marked_and_unchanged(machine, transcribe("int8", 1, 3))
    machine.env["OPSTAT_OVERHEAD"] = "0.01%"
    some = marking(machine, *transcribe("int8", 1, 3))
    assert json.loads(machine.output)["output"] == printed["output"]
    assert phases_of(some) == phases_of(every)
    skipping = {each["name"] for each in some["phase_totals"] if "unmarked_iterations" in each}
    assert skipping == {"decode"}
    assert some.calls["decoder/layer_0/ffn/linear1"] == every.calls["decoder/layer_0/ffn/linear1"]
