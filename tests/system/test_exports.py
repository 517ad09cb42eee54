"""Other tools' formats, read back by Python's csv and json. tests/service reads pprof's."""

import csv
import io
import json
import os
import re
import subprocess
from decimal import Decimal

import pytest

PAGE_KB = os.sysconf("SC_PAGE_SIZE") / 1000
NAMES = {
    "a,b",
    'say "hi"',
    "two\nlines",
    "=1+1",
    "</script>",
    "\x1b[2Jclear",
    "卷积层",
    "bad\\xff\\xc3",
}
TEXT_FORMATS = ["tflm-csv", "tflm-tags", "tflite", "tflite-csv", "armnn", "chrome"]


def export(machine, format, *scenario, options=(), events="task-clock,page-faults"):
    """Also leaves run.opstat."""
    command = ["opstat", "run", "--report=-", "-o", "run.opstat", "-e", events, "--format", format]
    return machine.call(*command, *options, "scenarios", *scenario)


def rows_of(text, **more):
    return list(csv.reader(io.StringIO(text), **more))


def calls_of(machine):
    calls = csv.DictReader(io.StringIO(machine.call("opstat", "calls", "run.opstat").stdout))
    return sorted(calls, key=lambda call: int(call["begin_ns"]))


def test_tflm_has_one_inference_in_run_order(machine):
    done = export(machine, "tflm-csv", "iterations", options=["--warmup=1", "--iterations=1"])
    assert done.stdout.startswith('"Event","Tag","Ticks"\n0,MatMul,')
    assert "ticks are nanoseconds" in done.stderr
    calls = calls_of(machine)
    assert [call["type"] for call in calls] == ["MatMul"] + ["MatMul", "touch"] * 3
    assert rows_of(done.stdout)[1:] == [
        [str(n), call["type"], call["self_ns"]] for n, call in enumerate(calls)
    ]
    ticks = {
        tag: sum(int(call["self_ns"]) for call in calls if call["type"] == tag)
        for tag in ("MatMul", "touch")
    }
    assert machine.call(
        "opstat", "report", "run.opstat", "--format=tflm-tags"
    ).stdout.splitlines() == [
        '"Unique Tag","Total ticks across all events with that tag."',
        *(f"{tag}, {each}" for tag, each in ticks.items()),
        f'"total number of ticks", {sum(ticks.values())}',
    ]


def sections_of(text, csv_form):
    """By block and title, the rows as dictionaries."""
    found = {}
    for block in re.split(r"^(?=.*Profiling Info)", text, flags=re.M)[1:]:
        for title, table in re.findall(r"^={30} (.*?) ={30}\n(.*?\n)\n", block, re.M | re.S):
            rows = (
                rows_of(table)
                if csv_form
                else [line.split("\t")[1:] for line in table.splitlines()]
            )
            heading, *rows = ([cell.strip() for cell in row] for row in rows)
            found["init" if "Initialization" in block else "regular", title] = [
                dict(zip(heading, row, strict=True)) for row in rows
            ]
    return found


def test_tflite_has_the_load_apart_and_leaves_the_warm_up_out(machine):
    text = export(machine, "tflite-csv", "iterations").stdout
    assert (
        "node type, first, avg_ms, %, cdf%, mem KB, times called, name, task-clock, page-faults\n"
        in text
    )
    assert (
        "node type, count, avg_ms, avg %, cdf %, mem KB, times called, task-clock, page-faults\n"
        in text
    )
    found = sections_of(text, True)
    (load,) = found["init", "Run Order"]
    assert (load["name"], float(load["page-faults"]), float(load["mem KB"])) == (
        "load",
        500,
        pytest.approx(500 * PAGE_KB),
    )
    order = found["regular", "Run Order"]
    assert [(row["name"], row["times called"], row["page-faults"]) for row in order] == [
        ("attention/qkv", "4", "5.000"),
        ("softmax", "3", "2.000"),
    ]
    steady = [call for call in calls_of(machine) if call["iteration"] not in ("", "1")]
    own = [int(call["self_ns"]) / 1e6 for call in steady if call["name"] == "attention/qkv"]
    assert [float(order[0][key]) for key in ("first", "avg_ms")] == pytest.approx(
        [own[0], sum(own) / 20], abs=0.00051
    )
    assert order[-1]["cdf%"] == "100.000%"
    assert {
        row["node type"]: row["page-faults"] for row in found["regular", "Summary by node type"]
    } == {"MatMul": "20.000", "touch": "6.000"}
    average = float(
        re.search(
            r"count=5 first=\d+ curr=\d+ min=\d+ max=\d+ avg=(\S+) std=\d+\n.*\n2 nodes observed",
            text,
        )[1]
    )
    assert average == pytest.approx(sum(int(call["self_ns"]) for call in steady) / 5000, abs=0.051)

    plain = sections_of(
        machine.call("opstat", "report", "run.opstat", "--format=tflite").stdout, False
    )
    assert list(plain["regular", "Run Order"][0])[:8] == [
        "[node type]",
        "[first]",
        "[avg ms]",
        "[%]",
        "[cdf%]",
        "[mem KB]",
        "[times called]",
        "[Name]",
    ]
    assert all(
        [list(row.values()) for row in plain[key]] == [list(row.values()) for row in found[key]]
        for key in found
    )


def test_tflite_makes_up_no_memory_and_says_what_is_sampled(machine):
    text = export(
        machine, "tflite", "nested", options=["--mode=sampled"], events="cpu-clock"
    ).stdout
    rows = sections_of(text, False)["regular", "Run Order"]
    assert {row["[mem KB]"] for row in rows} == {"n/a"} and "[cpu-clock (sampled)]" in rows[0]


def inner_events(event):
    return {
        key: each
        for key, each in event.items()
        if isinstance(each, dict) and each["type"] == "Event"
    }


def check_armnn_event(key, event):
    """As Arm NN 20.08 writes its own."""
    number = key.rsplit("_#")[-1]
    times = [event[f"Wall clock time{which}_#{number}"] for which in ("", " (Start)", " (Stop)")]
    assert {(each["type"], each["unit"]) for each in times} == {("Measurement", "us")}
    assert all(
        stop - start == wall
        for wall, start, stop in zip(*(each["raw"] for each in times), strict=True)
    )
    return [int(number)] + [
        n for item in inner_events(event).items() for n in check_armnn_event(*item)
    ]


def test_armnn_has_a_value_for_each_inference_the_first_included(machine):
    top = json.loads(export(machine, "armnn", "iterations").stdout, parse_float=Decimal)["ArmNN"]
    assert check_armnn_event("inference_measurements_#1", top["inference_measurements_#1"]) == list(
        range(1, 10)
    )
    ops = inner_events(top["inference_measurements_#1"]["Execute_#2"])
    assert ops["attention/qkv_#3"]["page-faults_#3"]["raw"] == [200] + [20] * 5
    assert ops["attention/qkv_#4"]["softmax_#5"]["page-faults_#5"]["raw"] == [2] * 6
    assert top["Graph"][0] == {
        "Name": "attention/qkv",
        "GUID": ops["attention/qkv_#3"]["GUID"],
        "Type": "MatMul",
        "Input 0": {"Shape": "[8,64]", "DataType": "Float32", "Num Dims": "2"},
        "Transposed": "yes",
    }


def test_armnn_has_a_convolutions_parameters(machine):
    machine.call("opstat", "run", "--report=report", "--format=armnn", "resnet", 2, 32)
    text = (machine.folder / "report").read_text()
    conv = next(op for op in json.loads(text)["ArmNN"]["Graph"] if op["Name"] == "conv1")
    assert (conv["Stride(X,Y)"], conv["Padding(T,L,B,R)"]) == ("(2,2)", "(3,3,3,3)")
    assert [conv[key]["Shape"] for key in ("Input 0", "Weights 0", "Output 0")] == [
        "[1,3,32,32]",
        "[64,3,7,7]",
        "[1,64,16,16]",
    ]


@pytest.mark.parametrize("scenario", ["iterations", "concurrent", "recursion", "spans", "fork"])
def test_chrome_has_every_call_perfectly_nested(machine, scenario):
    export(machine, "json", scenario)
    text = machine.call("opstat", "report", "run.opstat", "--format=chrome").stdout
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    zones = [event for event in events if event["ph"] == "X"]
    assert sorted(
        (zone["tid"], zone["name"], zone["args"].get("page-faults", -1)) for zone in zones
    ) == sorted(
        (int(call["tid"]), call["name"], int(call["page-faults:total"] or -1))
        for call in calls_of(machine)
    )
    assert {event["tid"] for event in events if event["name"] == "thread_name"} == {
        zone["tid"] for zone in zones
    }
    for tid in {zone["tid"] for zone in zones}:
        ends, latest = [], 0
        for zone in (zone for zone in zones if zone["tid"] == tid):
            ends = [end for end in ends if end > zone["ts"]]
            assert zone["ts"] >= latest and all(zone["ts"] + zone["dur"] <= end for end in ends)
            ends, latest = [*ends, zone["ts"] + zone["dur"]], zone["ts"]
    plotted = [
        event["args"]["page-faults"]
        for event in events
        if event["ph"] == "C" and "page-faults" in event["args"]
    ]
    assert plotted == ([206] + [26] * 5 if scenario == "iterations" else [])
    assert sum(event["name"] == "frame" for event in events) == len(plotted)


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE.UTF-8"}


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_names_survive_and_the_locale_changes_nothing(machine, german, format):
    text = export(machine, format, "names").stdout
    assert "\x1b" not in text
    escaped = {name.replace("\x1b", "\\x1b") for name in NAMES}
    if format == "chrome":
        assert {event["name"] for event in json.loads(text)["traceEvents"]} > NAMES
    elif format == "armnn":
        assert {op["Name"] for op in json.loads(text)["ArmNN"]["Graph"]} > NAMES
    elif format == "tflite":
        assert {row["[Name]"] for row in sections_of(text, False)["regular", "Run Order"]} > {
            name.replace("\n", "\\x0a") for name in escaped
        }
    elif format == "tflite-csv":
        assert {row["name"] for row in sections_of(text, True)["regular", "Run Order"]} > {
            name.replace("\n", "\\x0a").replace(",", "\t").replace("=", "'=") for name in escaped
        }
    else:
        assert {cell.strip() for row in rows_of(text) for cell in row} > {
            name.replace("=", "'=") for name in escaped
        }
    machine.env |= german
    assert machine.call("printf", "%.1f", 1).stdout == "1,0"
    assert machine.call("opstat", "report", "run.opstat", "--format", format).stdout == text


def test_a_running_process_is_exported_from_the_flight_recorder(machine):
    machine.start_daemon()
    machine.start_server().serve(4)
    done = machine.call("opstat", "report", "--format=tflite-csv")
    (row,) = sections_of(done.stdout, True)["regular", "Run Order"]
    assert (row["name"], row["page-faults"]) == ("request", "100.000")
    assert "count=3 " in done.stdout and "flight recorder" in done.stderr


@pytest.mark.parametrize(
    "options, status, cause",
    [
        (["--format=chrome", "--by=type", "true"], 2, "takes no --by"),
        (["--format=tflite", "--simulate", "true"], 2, "has no times"),
        (["--format=armnn", "true"], 125, "there are none"),
    ],
)
def test_refusals_name_their_cause(machine, options, status, cause):
    assert cause in machine.call("opstat", "run", *options, status=status).stderr
