"""The main job: the service streams the cache misses of each op of a stock llama.cpp.

A decoded token reads each weight matrix once, and none of them is still in the cache by then. So a
matrix's misses are its bytes over those of a cache line.
"""

import pytest

from tests.guest.x86 import Guest
from tests.runtimes.stock import ROOT, SMOLLM2
from tests.system.harness import processes_in

LLAMA = ROOT / "llama/bin/llama-completion"
SCRIPT = f"""
as_user 'env $(opstat env) {LLAMA} -m {SMOLLM2} -p Once -n 200 -c 256 -t 1 --temp 0 -no-cnv \\
  --no-warmup --ignore-eos' >text 2>llama.log &
wait_for '[ $(wc -w <text) -gt 1 ]'
as_user 'opstat watch --interval 3s --count 1 --by type --limit 8' >table.txt &
as_user 'opstat watch --interval 3s --count 1 --format json' >sampled.json
wait $!
# A thread takes up to a second to learn of another mode.
as_user 'opstat watch --interval 600ms --count 3 --format json --mode exact' | tail -1 >exact.json
systemctl is-active opstatd >service
"""
# SmolLM2-135M's sizes. Its weights are q8_0, which has 34 bytes for 32 of them.
WIDTH, KEYS, FEED_FORWARD, TOKENS = 576, 192, 1536, 49152
ROWS = {"attn_q": WIDTH, "attn_k": KEYS, "attn_v": KEYS, "attn_output": WIDTH, "token_embd": TOKENS}
ROWS |= dict.fromkeys(("ffn_gate", "ffn_up", "ffn_down"), FEED_FORWARD)
LINES = {matrix: rows * WIDTH * 34 / 32 / 64 for matrix, rows in ROWS.items()}


@pytest.fixture(scope="module")
def results(kernel):
    files = Guest(kernel, files=(LLAMA, SMOLLM2)).run(SCRIPT)
    print(files["log"], files["llama.log"][-1000:], files["table.txt"], sep="\n")
    assert files["service"] == "active\n"
    return files


def misses_of_a_matrix(report):
    """By type: the misses and their interval, as shares of the lines, and the method."""
    (process,) = processes_in(report)
    assert (process["uid"], process["lost_calls"]) == (1000, 0)
    assert "llama.cpp" in process["runtimes"]
    found = {}
    for row in process["types"]:
        kind, _, matrix = row["name"].partition(" ")
        if kind == "MUL_MAT" and matrix:
            misses, lines = row["counters"]["cache-misses"], row["calls"] * LINES[matrix]
            found[matrix] = misses["self"] / lines, misses["error"] / lines, misses["method"]
            print(f"{matrix:12} {found[matrix][0] - 1:+.2%} ±{found[matrix][1]:.1%}")
    assert set(found) == set(LINES)
    return found


def test_sampled_misses_are_the_weights(results):
    for matrix, (share, interval, method) in misses_of_a_matrix(results["sampled.json"]).items():
        assert method == "sampled"
        assert abs(share - 1) <= 2 * interval + 0.03
        assert interval <= 0.1 * share or not matrix.startswith("ffn")


def test_exact_misses_are_the_weights(results):
    for matrix, (share, _, method) in misses_of_a_matrix(results["exact.json"]).items():
        vectors = (WIDTH + ROWS[matrix]) * 4 / 64  # its input and output may miss too
        assert method == "exact"
        assert -0.03 <= share - 1 <= 0.03 + vectors / LINES[matrix]


def test_the_table_leads_with_the_matrices_that_miss_most(results):
    rows = [line for line in results["table.txt"].splitlines() if line.startswith("MUL_MAT")]
    assert {row.split()[1] for row in rows[:4]} == {"token_embd", "ffn_gate", "ffn_up", "ffn_down"}
    assert "L3-MISS" in results["table.txt"]
