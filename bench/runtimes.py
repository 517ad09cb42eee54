"""What each adapter costs, beside the runtime's own profiler: `bench/run --runtimes [ROUNDS]`.

Each runs on one thread, which leaves the daemon a core. The three ways take turns, and a figure is
from the median inference of each way's best round.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.runtimes import stock
from tests.system.harness import BUILD

Command = list[object]


def inference_ns(command: Command, folder: str) -> float:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True)
    return float(statistics.median(json.loads(done.stdout)["ns"][2:]))


def compare(label: str, command: Command, profile: str, rounds: int, folder: str) -> None:
    report = Path(folder, "report.json")
    counted: Command = [
        BUILD / "bin/opstat",
        "run",
        "--private",
        "--format=json",
        "--report",
        report,
    ]
    ways = [command, [*command, profile], [*counted, *command]]
    times = [[inference_ns(way, folder) for way in ways] for _ in range(rounds)]
    plain, own, ours = (min(column) for column in zip(*times))

    process = max(json.loads(report.read_text())["processes"], key=lambda each: each["calls"])
    steady = process["stages"][-1]
    calls = sum(op["calls"] for op in steady["ops"]) / steady["iterations"]
    cells = "".join(f"{way / plain:10.3f}{(way - plain) / calls:8.0f}" for way in (own, ours))
    lost = "  (too low: calls were lost)" if process["lost_calls"] else ""
    print(f"{label:34}{plain / 1e6:8.2f}{calls:7.0f}{cells}{lost}", flush=True)


def main(rounds: int) -> None:
    torch: Command = [stock.TORCH, stock.PROGRAMS / "torch_models.py", "--threads=1"]
    minilm: Command = [stock.WHEELS, stock.PROGRAMS / "minilm.py", stock.MINILM, "--threads=1"]
    print(f"{'':49}{'its own profiler':>18}{'opstat':>18}")
    print(f"{'an inference':34}{'ms':>8}{'calls':>7}" + f"{'times':>10}{'ns/call':>8}" * 2)
    with tempfile.TemporaryDirectory() as folder:
        decode = stock.compile_decoder(Path(folder, "decode"))  # type: ignore[no-untyped-call]
        rows: list[tuple[str, Command, str]] = [
            ("PyTorch, 100 tiny layers", [*torch, "tiny", 100], "--profile"),
            ("PyTorch, ResNet-18", [*torch, "resnet", 20], "--profile"),
            ("PyTorch, distilgpt2", [*torch, "gpt", 30], "--profile"),
            ("llama.cpp, SmolLM2", [decode, stock.SMOLLM2, 4, 60, 1], "profile"),
            ("ONNX Runtime, MiniLM, 1 token", [*minilm, 200, "--tokens=1"], "--profile"),
            ("ONNX Runtime, MiniLM, 128 tokens", [*minilm, 30], "--profile"),
            ("OpenVINO, MiniLM, 1 token", [*minilm, 300, "--tokens=1", "--openvino"], "--profile"),
        ]
        for label, command, profile in rows:
            compare(label, command, profile, rounds, folder)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
