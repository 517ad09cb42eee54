"""What the first release wrote and offered, which tests/data/released keeps.

    python3 -m tests.compatibility.released PATH_OF_THE_RELEASED_OPSTAT

writes outputs.json.xz again, after a capture or a command has been added here.
"""

import json
import lzma
import os
import subprocess
import sys

from tests.system.harness import PATIENCE, SOURCE

RELEASED = SOURCE / "tests/data/released"
CAPTURES = RELEASED / "captures"
OUTPUTS = RELEASED / "outputs.json.xz"
API = RELEASED / "api.protoset"

# Beyond its plain report, each capture is shown in the ways that it has something to say in.
VIEWS = {
    "code": ["--by=symbol", "--by=line", "--by=address"],
    "hardware": ["--sort=ipc", "--by=type", "--stage=steady"],
    "hardware-sampled": ["--by=symbol"],
    "hardware-scaled": ["--stage=steady"],
    "helpers": ["--by=thread"],
    "inferences": ["--by=phase", "--by=shape", "--stage=first", "--sort=name --limit=2"],
    "layers": ["--by=layer", "--by=type", "--tree", "--filter=block.*"],
    "misuse": [],
    "sampled": ["--by=thread"],
    "simulated": ["--by=layer"],
    "spans": ["--tree"],
    "team": ["--by=thread"],
    "window": [],
}
CALLS = ["hardware-scaled", "inferences", "layers", "sampled", "simulated", "spans", "team"]
DIFFS = [
    "old new",
    "old new --per=iteration --by=type --fail-if=task-clock>+5%",
    "old/1.opstat new/1.opstat --metric=page-faults",
    "simulated.opstat simulated.opstat --by=op",
    "hardware.opstat hardware-sampled.opstat",
]


def commands():
    for form in ("--format=json", "--format=csv"):
        for name, views in VIEWS.items():
            yield f"report {name}.opstat {form}"
            yield from (f"report {name}.opstat {view} {form}" for view in views)
        yield from (f"calls {name}.opstat {form}" for name in CALLS)
        yield from (f"diff {sides} {form}" for sides in DIFFS)
    yield "report sampled.opstat --tail=90 --format=json"


def run(opstat, command):
    """Returns the exit status and what the command printed."""
    done = subprocess.run(
        [opstat, *command.split()],
        cwd=CAPTURES,
        env=os.environ | {"TZ": "UTC"},
        stdout=subprocess.PIPE,
        encoding="utf-8",
        timeout=PATIENCE,
    )
    return done.returncode, done.stdout


def outputs():
    """What run() gave with the released opstat, by command."""
    return json.loads(lzma.decompress(OUTPUTS.read_bytes()))


if __name__ == "__main__":
    printed = {command: run(os.path.abspath(sys.argv[1]), command) for command in commands()}
    OUTPUTS.write_bytes(lzma.compress(json.dumps(printed).encode(), preset=lzma.PRESET_EXTREME | 6))
