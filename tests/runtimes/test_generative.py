"""The default report of trained generative models, against their own clocks."""

import json
import re
import statistics

import pytest

from tests.runtimes.stock import PROGRAMS, ROOT, SMOLLM2, TORCH
from tests.system.harness import FAVOURED, processes_in

pytestmark = pytest.mark.patient


def run(machine, *command):
    """Returns what the program wrote, the default table, and the process in JSON."""
    options = ("--report", "table", "-o", "capture")
    done = machine.call(*FAVOURED, "opstat", "run", *options, "--", *command)
    report = machine.call("opstat", "report", "capture", "--format=json").stdout
    (process,) = (each for each in processes_in(report) if each["calls"])
    assert process.mishaps == (0, 0, 0), process["notes"]
    return done, (machine.folder / "table").read_text(), process


def check_screen(table, phases):
    print(table)
    lines = table.splitlines()
    assert len(lines) <= 50 and max(map(len, lines)) <= 100
    footer = re.search(r"^Ops cover .*\n(?:  .*\n)*", table, re.M)[0]
    assert footer.count("\n") <= 3
    for phase in phases:
        heading, *rows = re.search(rf"^{phase} .*\n((?s:.*?)^TOTAL .*)", table, re.M)[1].split("\n")
        end = re.search(r"WALL \S+", heading).end()
        *parts, total = (float(row[:end].split("  ")[-1].lstrip("<") or 0) for row in rows)
        named = [(row, wall) for row, wall in zip(rows, parts, strict=False) if row[0] != "("]
        print(f"Named rows hold {sum(wall for _, wall in named) / total:.1%} of {phase}")
        assert sum(wall for _, wall in named) >= 0.9 * total
        names = [row[: heading.index("CALLS")] for row, _ in named]
        assert len(set(names)) == len(names)


def phases_of(process, stage):
    return {each["name"]: each for each in process["phase_totals"] if each["stage"] == stage}


def check_close(what, measured, truth, within):
    print(f"{what} is off by {measured / truth - 1:+.2%}")
    assert measured == pytest.approx(truth, rel=within)


def test_llama_cpp(machine):
    prompt = "The quick brown fox jumps over the lazy dog. " * 12
    command = [ROOT / "llama/bin/llama-completion", "-m", SMOLLM2, "-p", prompt, "-n", 32, "-t", 2]
    done, table, process = run(machine, *command, "-no-cnv", "--ignore-eos")
    check_screen(table, ["prefill", "decode"])
    assert re.search(r"^ffn_up-\* +MUL_MAT ", table, re.M)
    phases = phases_of(process, "steady")
    for phase, its_name in (("prefill", "prompt eval"), ("decode", " eval")):
        line = rf": +{its_name} time = +(\S+) ms / +(\d+) .* (\S+) tokens per second"
        ms, tokens, speed = map(float, re.search(line, done.stderr).groups())
        assert phases[phase]["tokens"] == tokens
        check_close(f"The time of {phase}", phases[phase]["time_ns"]["total"] / 1e6, ms, 0.03)
        check_close(f"The speed of {phase}", phases[phase]["tokens_per_second"], speed, 0.03)


@pytest.mark.parametrize("model", ["distilgpt2", "whisper-tiny", "flan-t5-small"])
def test_transformers(machine, model):
    done, table, process = run(machine, TORCH, PROGRAMS / "generate.py", ROOT / "models" / model, 3)
    stopwatch = {}
    is_first_step = True
    for part, ns in json.loads(done.stdout)["spans"]:
        phase = part if part != "step" else "prefill" if is_first_step else "decode"
        is_first_step = part != "step"
        stopwatch.setdefault(phase, []).append(ns)
    generate = stopwatch.pop("generate")
    check_screen(table, stopwatch)

    phases = phases_of(process, "steady")
    assert set(phases) == set(stopwatch)
    for phase, all_times in stopwatch.items():
        times = all_times[phase != "decode" :]  # without a model's first inference
        assert phases[phase]["iterations"] == len(times)
        check_close(f"The time of {phase}", phases[phase]["time_ns"]["total"], sum(times), 0.03)
    speed = 1e9 / statistics.mean(stopwatch["decode"])
    check_close("The speed of decode", phases["decode"]["tokens_per_second"], speed, 0.03)

    # The rest is generate()'s own work between the steps, but not the end of the program.
    outside = process["outside_inferences"]
    rest_ns = outside["wall_ns"] - outside["after_last_ns"]
    in_phases_ns = sum(phase["time_ns"]["total"] for phase in phases_of(process, "all").values())
    check_close("The sum", in_phases_ns + rest_ns, sum(generate), 0.02)


WRAPPED = """
import sys, torch, transformers
class Wrapper(torch.nn.Module):
    def __init__(self):
        super().__init__()
        config = transformers.GPT2Config(n_layer=1, n_embd=32, n_head=2, vocab_size=64)
        self.inner = transformers.GPT2LMHeadModel(config).eval()
    def generate(self, **options):
        ids = torch.arange(10)[None]
        return self.inner.generate(ids, max_new_tokens=6, pad_token_id=0, **options)
model = Wrapper()
for options in ({}, {"num_beams": 3}, {"use_cache": False}):
    model.generate(**options)
"""


def test_a_wrapped_model_beams_and_no_cache(machine):
    _, _, process = run(machine, TORCH, "-c", WRAPPED)
    phases = phases_of(process, "all").items()
    figures = {name: (phase["iterations"], phase["tokens"]) for name, phase in phases}
    assert figures == {"prefill": (3, 30), "decode": (15, 15)}
