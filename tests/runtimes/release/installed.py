"""What `scripts/install-runtimes --release` adds. CTest does not look into this folder."""

from tests.runtimes.stock import ROOT

PYTHON = ROOT / "on-pytorch/bin/python"
MODELS = ROOT / "release-models"
SPEECH = MODELS / "fox.wav"


def phases_of(process):
    """The inferences and the tokens of each phase, the first inferences included."""
    return {
        each["name"]: (each["iterations"], each.get("tokens"))
        for each in process["phase_totals"]
        if each["stage"] == "all"
    }
