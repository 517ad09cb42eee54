"""`opstat doctor`, as an ordinary user with the service, on sound PMUs and on broken ones."""

import json

import pytest

from tests.guest.x86 import Guest

SOUND = {"plain": "", "scarce": "counters=1 watchdog=1 intel=1"}
# The switches, the check that must fail, and the cause that it must name.
BROKEN = {
    "silent": ("interrupts=0", "Sampling", "delivers few or no samples"),
    "refusing": ("sampling=0", "Sampling", "has no overflow interrupt"),
    "held": ("held=1", "Counters", "another profiler holds its counter"),
    "dead": ("percent=0", "Counters", "stayed at 0"),
    "lossy": ("percent=90", "Known loop", "instructions of 10000000"),
}
pytestmark = pytest.mark.release
SLOWNESS = 3  # the sampled self-test goes by time, and so has fewer instructions


@pytest.fixture(scope="module")
def results(kernel):
    pmus = SOUND | {name: switches for name, (switches, *_) in BROKEN.items()}
    script = "as_user 'opstat doctor --format json' >doctor.json\n" + "".join(
        f"pmu {switches}; as_user 'opstat doctor' >{name}; echo status $? >>{name}\n"
        for name, switches in pmus.items()
    )
    return Guest(kernel, slowness=SLOWNESS).run(script)


def check_sound(text):
    print(text)
    assert text.endswith("status 0\n") and "FAULT" not in text and "skipped" not in text
    assert "ok       Unmarked chase" in text


@pytest.mark.parametrize("pmu", SOUND)
def test_a_sound_pmu_passes(results, pmu):
    check_sound(results[pmu])
    assert f"at {3 if pmu == 'scarce' else 1} each" in results[pmu]


def test_two_kinds_of_core_are_both_proved(kernel):
    script = "as_user 'opstat doctor' >text; echo status $? >>text"
    text = Guest(kernel, hybrid=True, slowness=SLOWNESS).run(script)["text"]
    check_sound(text)
    assert text.count("cpu_core") >= 6 and text.count("cpu_atom") >= 6


@pytest.mark.parametrize("pmu", BROKEN)
def test_a_broken_pmu_fails_with_the_cause(results, pmu):
    _, subject, cause = BROKEN[pmu]
    print(results[pmu])
    text = " ".join(results[pmu].split())
    assert text.endswith("status 1")
    assert cause in text.split(f"FAULT {subject} ")[1].split("Remedy:")[0]


def test_json_has_the_cpu_its_codes_and_the_known_answers(results, kernel):
    found = json.loads(results["doctor.json"])
    assert {check["verdict"] for check in found["checks"]} == {"ok"}
    assert found["kernel"]["osrelease"].startswith(f"{kernel}.")
    (kind,) = found["kinds_of_core"]
    assert (kind["id"], found["cpuinfo"]["model"]) == ("GenuineIntel-6-55", "85")
    assert kind["events"]["l1d-misses"] == {"type": 4, "config": "0x151"}
    assert {"exact", "sampled", "cache", "tlb", "branch", "topdown"} <= set(found["self_tests"])
    ops = {op["name"]: op["counters"] for op in found["self_tests"]["cache"]["ops"]}
    loads = found["a_call_has"]["chased_pointers"]
    assert ops["chase-medium"]["l1d-misses"]["self"] == pytest.approx(loads, rel=0.01)
    assert ops["chase-medium"]["llc-misses"]["self"] < 0.02 * loads
    assert "user" not in json.dumps(found["self_tests"])
