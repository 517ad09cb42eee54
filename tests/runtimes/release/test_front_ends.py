"""Stock packages that are built on PyTorch or on ggml, and so need no adapter of their own."""

import collections
import json
import re

import pytest

from tests.runtimes.release.installed import MODELS, PYTHON, SPEECH, phases_of
from tests.runtimes.stock import PROGRAMS, ROOT, SMOLLM2, answer, marking, named_share

pytestmark = [pytest.mark.release, pytest.mark.patient]


def test_sentence_transformers(machine):
    command = (PYTHON, PROGRAMS / "sentences.py", MODELS / "minilm", 3)
    process = marking(machine, *command)
    assert json.loads(machine.output) == answer(machine, *command)
    assert process.stage("first")["iterations"] + process.stage("steady")["iterations"] == 3 * 2
    widening = [
        calls for name, calls in process.calls.items() if name.endswith(".intermediate.dense")
    ]
    assert widening == [3 * 2] * 6  # MiniLM has 6 blocks
    assert named_share(process) >= 0.9


def test_llama_cpp_python(machine):
    command = (ROOT / "llama-python/bin/python", PROGRAMS / "complete.py", SMOLLM2)
    process = marking(machine, *command)
    printed = json.loads(machine.output)
    assert printed == answer(machine, *command)
    assert "Paris" in printed["text"]
    steps = printed["completion_tokens"] - 1  # the prefill gives the first token
    assert phases_of(process) == {
        "prefill": (1, printed["prompt_tokens"]),
        "decode": (steps, steps),
    }
    assert process.calls["ffn_up-29"] == 1 + steps
    assert named_share(process) >= 0.9


def test_whisper_cpp(machine):
    command = [ROOT / "whisper-cpp/bin/whisper-cli", "-m", MODELS / "whisper-tiny.bin", SPEECH]
    command += ["--threads", 2, "--beam-size", 1, "--no-fallback", "--audio-ctx", 384]
    process = marking(machine, *command)
    assert machine.output == machine.call(*command).stdout
    assert "quick brown" in machine.output.lower()

    def timing(name):
        ms, runs = re.search(rf"{name} time = +(\S+) ms / +(\d+) runs", machine.errors).groups()
        return float(ms), int(runs)

    # The encoder is three graphs. The prompt is one, and so is each later step.
    decoded = 1 + timing("decode")[1]
    stages = [process.stage(name) for name in ("first", "steady")]
    assert sum(stage["iterations"] for stage in stages) == 3 + decoded
    calls = collections.Counter()
    for op in process["ops"]:
        calls[op["type"]] += op["calls"]
    # Each of the 4 blocks attends once in the encoder, and twice in the decoder.
    assert calls["FLASH_ATTN_EXT"] == 4 + 4 * 2 * decoded
    its_ms = sum(timing(name)[0] for name in ("encode", "decode", "batchd", "prompt"))
    ms = sum(stage["time_ns"]["total"] for stage in stages) / 1e6
    print(f"The time is off by {ms / its_ms - 1:+.1%}")
    assert ms == pytest.approx(its_ms, rel=0.05)
    assert named_share(process) >= 0.9
