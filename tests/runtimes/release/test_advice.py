"""Each piece of advice is earned by a real model, and absent from its healthy twin.

`bench/run --explain advice` times what following the advice gains.
"""

import pytest

from tests.runtimes.stock import ADVICE, PROGRAMS, ROOT, SMOLLM2, TORCH, advice_in, explained
from tests.system.harness import FAVOURED

pytestmark = [pytest.mark.release, pytest.mark.patient]


def test_each_cause_is_found_and_its_twin_is_let_be(machine):
    found, expected = {}, {}
    for kind in ADVICE:
        case = (TORCH, PROGRAMS / "ailing.py", kind)
        ill, roofs = explained(machine, *case, "ill", under=FAVOURED)
        well, _ = explained(machine, *case, "well", under=FAVOURED)
        found[kind] = kind in advice_in(ill), kind in advice_in(well)
        is_harmless = {
            "emulated-type": any(roof["type"] == "bf16" for roof in roofs["compute"]),
            "denormals": roofs["denormal_slowdown"] < 8,
        }
        expected[kind] = not is_harmless.get(kind), False
    assert found == expected


def test_conda_forges_llama_cpp_is_told_to_use_the_cpus_instructions(machine):
    command = (ROOT / "llama/bin/llama-completion", "-m", SMOLLM2, "-p", "Hello", "-n", 32, "-t", 1)
    process, _ = explained(machine, *command, "-no-cnv", "--ignore-eos", under=FAVOURED)
    advice = advice_in(process)
    assert "libggml-cpu" in advice["older-instructions"]["evidence"]
    assert "GGML_NATIVE" in advice["older-instructions"]["remedy"]
    decode = next(each for each in process["ceilings"] if each["phase"] == "decode")
    assert decode["limited_ns"] > 0.9 * decode["wall_ns"]
    assert not any(row["limit"]["over"] for row in decode["blocks"] if "limit" in row)
