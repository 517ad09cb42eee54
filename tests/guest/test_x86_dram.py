"""dram-bytes against arithmetic, on a machine that calls itself an Ice Lake server."""

import csv
import json

import pytest

from tests.guest.x86 import ICE_LAKE_SERVER, Guest
from tests.system.harness import processes_in
from tests.system.matmuls import NEEDED, TRAFFIC, check_matmuls

EXACT = """
as_user 'opstat run -e dram-bytes --format json --report live.json -o /tmp/run.opstat \
  -- scenarios matmuls 2'
for format in json csv table; do
  opstat report /tmp/run.opstat --format $format >capture.$format
done
"""
OTHERS = """
run() { as_user "opstat run -e dram-bytes,llc-misses,task-clock --format json $*"; }
run --mode sampled --report sampled.json -- scenarios matmuls 24
for switch in percent=100 percent=80 offcore=0; do
  pmu $switch
  as_user 'opstat doctor' >$switch
  echo status $? >>$switch
done
run --report refused.json -- scenarios matmuls 1
"""


@pytest.fixture(scope="module")
def exact(kernel):
    files = Guest(kernel, model=ICE_LAKE_SERVER).run(EXACT)
    print(files["log"])
    return files


@pytest.fixture(scope="module")
def results(kernel):
    # Sampling goes by time, so slow instructions bring more samples.
    return Guest(kernel, model=ICE_LAKE_SERVER, slowness=3).run(OTHERS)


@pytest.mark.parametrize("report", ["live.json", "capture.json"])
def test_matmuls_show_their_known_traffic(exact, report):
    (process,) = processes_in(exact[report])
    check_matmuls(process, "exact")


def test_tables_and_csv_have_bytes_and_traffic(exact):
    print(exact["capture.table"])
    lines = [line.split() for line in exact["capture.table"].splitlines()]
    assert any({"dram-bytes", "TRAFFIC"} <= set(line) for line in lines)
    rows = {row["name"]: row for row in csv.DictReader(exact["capture.csv"].splitlines())}
    for name, truth in TRAFFIC.items():
        assert int(rows[name]["dram-bytes"]) == pytest.approx(2 * truth, rel=0.05)
        assert float(rows[name]["traffic"]) == pytest.approx(truth / NEEDED, rel=0.05)
        assert any(line[:1] == [name] and f"{truth / NEEDED:.1f}" in line for line in lines)


@pytest.mark.release
def test_samples_and_their_intervals_are_in_bytes(results):
    """llc-misses counts the same lines, at the same rate of samples."""
    (process,) = processes_in(results["sampled.json"])
    for name, truth in TRAFFIC.items():
        counters = process.ops[name]["counters"]
        read, lines = counters["dram-bytes"], counters["llc-misses"]
        print(name, read["self"] / 24 / truth, read, lines)
        assert read["method"] == "sampled"
        assert abs(read["self"] - 24 * truth) <= 2 * read["error"]
        assert 0.5 < read["error"] / (64 * lines["error"]) < 2
    untiled = process.ops["untiled"]["counters"]["dram-bytes"]
    assert untiled["error"] < 0.1 * untiled["self"]
    assert process["total"]["dram-bytes"] == pytest.approx(
        64 * process["total"]["llc-misses"], rel=0.01
    )


@pytest.mark.release
@pytest.mark.parametrize(
    ("switch", "start", "words", "status"),
    [
        ("percent=100", "ok", "100% of a stream of 32 MB", 0),
        ("percent=80", "FAULT", "Remedy: do not trust dram-bytes", 1),
        ("offcore=0", "note", "offcore response", 0),
    ],
)
def test_the_doctor_tries_it_on_a_stream(results, switch, start, words, status):
    print(results[switch])
    text = " ".join(results[switch].split())
    assert words in text.split(f"{start} DRAM stream ")[1].split("Sampled loop")[0]
    assert text.endswith(f"status {status}")


@pytest.mark.release
def test_a_hypervisor_that_refuses_the_code_costs_no_other_event(results):
    (process,) = json.loads(results["refused.json"])["processes"]
    events = {event["name"]: event for event in process["events"]}
    assert "offcore response" in events["dram-bytes"]["reason"]
    assert events["llc-misses"]["available"]
    assert all("traffic" not in op["derived"] for op in process["ops"])
