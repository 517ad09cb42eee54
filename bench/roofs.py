"""`opstat roofs` beside Debian's likwid-bench: `bench/run --roofs [ROUNDS]`.

In each round opstat measures all its roofs, and likwid-bench then runs the kernel that matches
each, with as many threads and bytes. A figure is the median of the rounds' ratios.
"""

import collections
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

from tests.system.harness import BUILD

PEAKS = {
    ("avx2", "f32"): "peakflops_sp_avx_fma",
    ("avx2", "f64"): "peakflops_avx_fma",
    ("avx512", "f32"): "peakflops_sp_avx512_fma",
    ("avx512", "f64"): "peakflops_avx512_fma",
}


def likwid(kernel: str, size: int, threads: int, passes: int, unit: str) -> float:
    command = ["likwid-bench", "-t", kernel, "-W", f"N:{size}B:{threads}", "-i", str(passes)]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return float(re.findall(rf"^{unit}:\s+(\S+)", text, re.M)[0]) / 1000


def pairs_in(roofs: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """Each of the peer's runs takes about 0.3 s."""
    pairs = {}
    for roof in roofs["compute"]:
        if kernel := PEAKS.get((roof["isa"], roof["type"])):
            theirs = likwid(kernel, 16384 * roof["threads"], roof["threads"], 200_000, "MFlops/s")
            pairs[f"{roof['isa']} {roof['type']}, {roof['threads']}"] = roof["gops"], theirs
    widest = next(
        isa for isa in ("avx512", "avx", "sse") if any(isa == r["isa"] for r in roofs["compute"])
    )
    for roof in roofs["memory"]:
        passes = max(int(0.3e9 * roof["gbps"] / roof["bytes"]), 4)
        theirs = likwid(f"load_{widest}", roof["bytes"], roof["threads"], passes, "MByte/s")
        pairs[f"{roof['level']}, {roof['threads']}"] = roof["gbps"], theirs
        if roof["level"] == "DRAM":  # a dot product only reads too, and does so in two streams
            theirs = likwid(f"ddot_{widest}", roof["bytes"], roof["threads"], passes, "MByte/s")
            pairs[f"DRAM by ddot, {roof['threads']}"] = roof["gbps"], theirs
    return pairs


def main(rounds: int) -> None:
    results = collections.defaultdict(list)
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        for _ in range(rounds):
            start = time.monotonic()
            text = subprocess.check_output([BUILD / "bin/opstat", "roofs", "--format=json"])
            seconds.append(time.monotonic() - start)
            for name, pair in pairs_in(json.loads(text)).items():
                results[name].append(pair)
    print(f"{'Roof, threads':20}{'opstat':>10}{'likwid':>10}{'ratio':>8}")
    for name, pairs in results.items():
        ours, theirs = map(statistics.median, zip(*pairs))
        ratio = statistics.median(one / other for one, other in pairs)
        print(f"{name:20}{ours:10.1f}{theirs:10.1f}{ratio:8.2f}")
    print(f"opstat roofs took at most {max(seconds):.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
