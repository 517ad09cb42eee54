"""--simulate against the machine. Their cache models are alike, and share no code."""

import pytest

from tests.guest.x86 import Guest
from tests.system.harness import PLAIN_BUILD, processes_in

RESNET = PLAIN_BUILD / "bin/resnet"
pytestmark = pytest.mark.release


def misses_by_layer(process):
    return {
        op["name"]: op["counters"]["cache-misses"]["self"] for op in process.stage("steady")["ops"]
    }


@pytest.mark.patient
def test_each_layer_of_resnet_has_the_machines_misses(machine, kernel):
    script = f"as_user 'opstat run --format json --report report.json -- {RESNET} 2 32'"
    (counted,) = processes_in(Guest(kernel, files=(RESNET,)).run(script)["report.json"])
    machine.env["OMP_NUM_THREADS"] = "1"
    (simulated,) = machine.run_all(
        RESNET, 2, 32, options=["--simulate", "--cache=l1=32K/8,ll=1M/16"]
    )
    counted, simulated = misses_by_layer(counted), misses_by_layer(simulated)
    large = {layer for layer, misses in counted.items() if misses >= sum(counted.values()) / 100}
    offs = {layer: simulated[layer] / counted[layer] - 1 for layer in large}
    print(
        *(f"{layer:24} {counted[layer]:6} {off:+.2%}" for layer, off in sorted(offs.items())),
        sep="\n",
    )
    assert len(offs) >= 10
    assert max(map(abs, offs.values())) <= 0.02
