"""Captures of runs: their reports, their bounds, and files that are cut, damaged or in the way."""

import collections
import csv
import io
import json
import os
import stat
import struct
import threading

import pytest

from tests.system.harness import SOURCE, processes_in, wait_until

FORMATS = ["table", "markdown", "json", "csv"]


def capture(machine, *scenario, options=(), name="run.opstat"):
    machine.call("opstat", "run", "-o", name, *options, "scenarios", *scenario)
    return machine.folder / name


def reported(machine, path, *options):
    done = machine.call("opstat", "report", path, "--format=json", *options)
    return processes_in(done.stdout), done.stderr


def frames_of(data):
    """Where each record ends, by the documented framing."""
    at = 16
    while at < len(data):
        at += 8 + struct.unpack_from("<I", data, at)[0]
        yield at


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "counting, view, command",
    [
        ([], [], ["scenarios", "iterations"]),
        (["-e", "minor-faults"], ["--tree"], ["scenarios", "helpers"]),
        ([], ["--by=thread"], ["sh", "-c", "scenarios names; scenarios pool"]),
        (["--mode=sampled"], ["--by=line"], ["scenarios", "turns-faulting", 1, 500]),
        (["--warmup=1", "--iterations=2"], [], ["scenarios", "iterations"]),
    ],
)
def test_a_captures_report_is_the_live_one(machine, format, counting, view, command):
    view = [f"--format={format}", *view]
    machine.call("opstat", "run", "-o", "c", "--report=live", *counting, *view, "--", *command)
    later = machine.call("opstat", "report", "c", *view)
    assert (later.stdout, later.stderr) == ((machine.folder / "live").read_text(), "")


@pytest.mark.parametrize("mode", ["exact", "sampled"])
@pytest.mark.parametrize("scenario", [["iterations"], ["recursion"], ["turns-faulting", 1, 2000]])
def test_a_captures_report_is_the_daemons_own(machine, mode, scenario):
    machine.start_daemon()
    path = capture(machine, *scenario, options=[f"--mode={mode}"])
    (replayed,), _ = reported(machine, path, "--by=address")
    own = machine.call("opstat", "report", "--format=json", "--by=address").stdout
    assert [replayed] == processes_in(own)


def test_a_capture_has_the_machine_and_the_command(machine):
    report = json.loads(
        machine.call("opstat", "report", "--format=json", capture(machine, "nested", 7)).stdout
    )
    assert report["command_line"] == ["scenarios", "nested", "7"]
    assert (report["host"], report["kernel"]) == (os.uname().nodename, os.uname().release)
    assert report["cpu"].startswith(f"{os.cpu_count()} x ")


def test_code_is_named_where_the_program_never_was(machine):
    program = machine.folder / "gone"
    program.write_bytes((machine.installed / "test-bin/hot-code").read_bytes())
    program.chmod(0o755)
    machine.call("opstat", "run", "-o", "c", program)
    program.unlink()
    (process,), _ = reported(machine, "c", "--by=line")
    assert "hot" in process["code"][0]["symbol"]
    assert process["code"][0]["source_file"].endswith("hot_code.cpp")


@pytest.mark.parametrize("output", [[], ["-o", "c"], ["--mode=sampled"]])
@pytest.mark.parametrize(
    "bounds, numbers, note",
    [
        (["--warmup=3", "--iterations=4"], range(4, 8), "Only inferences 4 to 7 are counted."),
        (["--iterations=1"], [1], "Only inference 1 is counted."),
        (["--warmup=8"], [9, 10], "Only inferences 9 to 10 are counted."),
        (["--warmup=8", "--iterations=5"], [9, 10], "not the 5 asked for"),
        (["--warmup=10"], [], "Nothing is left after the warm-up"),
    ],
)
def test_bounds_choose_inferences(machine, output, bounds, numbers, note):
    process = machine.run("numbered", options=[*bounds, *output])
    assert process.calls == ({"numbered": len(numbers)} if numbers else {})
    assert note in " ".join(process["notes"])
    if numbers and "--mode=sampled" not in output:
        assert process.count("numbered")[0] == sum(numbers)
        assert process["total"]["page-faults"] < sum(numbers) + 10


def test_the_command_runs_on_past_its_bounds(machine):
    script = "scenarios numbered 50 10; echo ended; exit 3"
    for bound in ("--iterations=2", "--duration=100ms"):
        processes = machine.run_all("sh", "-c", script, options=[bound], status=3)
        assert machine.output == "started\nended\n"
        assert 0 < sum(process.calls.get("numbered", 0) for process in processes) < 50


def test_a_duration_starts_with_the_first_inference_that_is_counted(machine):
    bounds = ["--iterations=3", "--duration=300ms"]
    processes = machine.run_all("sh", "-c", "sleep 0.5; scenarios numbered", options=bounds)
    assert {"numbered": 3} in [process.calls for process in processes]


def test_bounds_without_inferences_lose_nothing(machine):
    process = machine.run("nested", options=["--warmup=2"])
    assert process.count("inner") == (2500, 2500, 0)
    assert "No inference was marked" in process["notes"][0]


def test_calls_are_listed_one_by_one(machine):
    path = capture(machine, "numbered", options=["--warmup=2", "--iterations=3"])
    calls = [
        json.loads(line)
        for line in machine.call("opstat", "calls", path, "--format=json").stdout.splitlines()
    ]
    assert [(call["iteration"], call["page-faults"]) for call in calls] == [(1, 3), (2, 4), (3, 5)]
    assert calls[0]["begin_ns"] + calls[0]["total_ns"] <= calls[1]["begin_ns"]

    header = machine.call("opstat", "calls", path).stdout
    nothing = capture(machine, "numbered", options=["--warmup=99"])
    assert header.startswith(machine.call("opstat", "calls", nothing).stdout.rstrip() + ",")

    path = capture(machine, "model", 2000)
    rows = list(csv.DictReader(io.StringIO(machine.call("opstat", "calls", path).stdout)))
    sums = collections.Counter()
    for row in rows:
        sums[row["name"]] += int(row["task-clock:total"])
    (process,), _ = reported(machine, path)
    assert len(rows) == 2000
    assert sums == {name: process.count(name, "task-clock")[1] for name in process.ops}


def test_a_cut_capture_gives_its_whole_records(machine):
    data = capture(machine, "numbered", 8, 60).read_bytes()
    found = []
    for size in sorted({1, 8, 15, *(end + by for end in frames_of(data) for by in (-1, 0, 3))}):
        if size >= len(data):
            break
        (machine.folder / "cut").write_bytes(data[:size])
        processes, warning = reported(machine, "cut")
        assert "warning: cut is cut off" in warning
        calls = sum(process.calls.get("numbered", 0) for process in processes)
        assert not calls or processes[0].count("numbered")[0] == calls * (calls + 1) // 2
        found.append(calls)
    assert found == sorted(found) and len(set(found)) > 3 and found[-1] == 8


def checked(number):
    return struct.pack("<II", number, number ^ 0xFFFFFFFF)


def bomb(blocks):
    """A zstd frame of so many runs of 128 KB of zeros."""
    runs = (struct.pack("<I", 128 << 13 | 2 | (i == blocks - 1)) for i in range(blocks))
    frame = b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", blocks << 17) + b"".join(runs)
    return checked(len(frame)) + frame


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"\x7fELF" + data, "is not an opstat capture"),
        (lambda data: b'{"schema": 1}', "a JSON report will not do"),
        (lambda data: data.replace(b"\n", b"\r\n"), "line ends were converted"),
        (lambda data: data[:8] + checked(2) + data[16:], "from a newer opstat"),
        (lambda data: data[:60] + bytes([data[60] ^ 1]) + data[61:], "damaged at byte 16"),
        (lambda data: data + data[16:], "goes on after its end"),
        (lambda data: data[:16] + bomb(100_000), "unpacks past the limit"),
        (lambda data: data[:16] + bomb(8) * 100_000, "unpacks past the limit"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(machine, change, cause):
    (machine.folder / "bad").write_bytes(change(capture(machine, "nested").read_bytes()))
    assert cause in machine.call("opstat", "report", "bad", status=1).stderr
    assert cause in machine.call("opstat", "diff", "run.opstat", "bad", status=2).stderr


def test_paths_that_are_no_file(machine):
    for path, cause in (("missing", "No such file"), (".", "Is a directory")):
        assert cause in machine.call("opstat", "report", path, status=1).stderr
    for path, cause in (("missing/c", "No such file"), (".", "Is a directory")):
        done = machine.call("opstat", "run", "-o", path, "echo", "ran", status=125)
        assert cause in done.stderr and not done.stdout
    machine.call("opstat", "run", "-o", "c", "--report", "./c", "true", status=2)


@pytest.mark.parametrize(
    "path", sorted((SOURCE / "tests/data/captures").glob("*.opstat")), ids=lambda path: path.name
)
def test_each_format_version_opens_whole(machine, path):
    """Each is of `sh -c 'scenarios inferences; scenarios pool; hot-code'`."""
    processes, warning = reported(machine, path, "--by=line")
    _, iterations, pool, *_ = processes
    assert (warning, iterations.stage("steady")["iterations"]) == ("", 5)
    assert iterations.count("attention/qkv") == (300, 336, 0)
    assert iterations.ops["attention/qkv"]["details"] == {"Transposed": "yes"}
    assert pool.count("parallel") == (4000, 4000, 4000)
    assert "hot" in processes[-1]["code"][0]["symbol"] and processes[-1]["code"][0]["line"]


def test_an_existing_file_is_replaced_only_by_a_whole_capture(machine):
    kept = machine.folder / "kept"
    kept.write_text("precious")
    kept.chmod(0o640)
    (machine.folder / "link").symlink_to("kept")
    machine.call("opstat", "run", "-o", "link", "no-such-command", status=127)
    assert not list(machine.folder.glob("kept.*"))

    full = ("prlimit", "--fsize=50000", "opstat", "run", "-o", "link", "--format=json")
    machine.start_daemon()
    done = machine.call(*full, "--report=-", "scenarios", "model", 100_000, status=125)
    (part,) = machine.folder.glob("kept.part-*")
    assert "File too large" in done.stderr and part.name in done.stderr
    assert processes_in(done.stdout)[0]["calls"] == 100_000
    assert "cut off" in reported(machine, part)[1]
    assert kept.read_text() == "precious"

    capture(machine, "nested", name="link")
    assert reported(machine, kept)[0][0].calls == {"outer": 10, "inner": 10}
    assert (machine.folder / "link").is_symlink() and stat.S_IMODE(kept.stat().st_mode) == 0o640


def test_a_killed_recorder_leaves_what_it_had(machine):
    machine.start_daemon()
    run = machine.start("opstat", "run", "-o", "c", "scenarios", "numbered", 150, 10)
    wait_until(lambda: (machine.folder / "c").exists() and (machine.folder / "c").stat().st_size)
    wait_until(lambda: any(process["calls"] > 5 for process in reported(machine, "c")[0]))
    run.kill()
    run.stdout.read()  # until the command has ended by itself
    (process,), warning = reported(machine, "c")
    calls = process.calls["numbered"]
    assert "cut off" in warning and process.count("numbered")[0] == calls * (calls + 1) // 2


def test_a_pipe_and_a_device_are_written_in_place(machine):
    pipe = machine.folder / "pipe"
    os.mkfifo(pipe)
    copier = threading.Thread(target=lambda: (machine.folder / "c").write_bytes(pipe.read_bytes()))
    copier.start()
    capture(machine, "nested", name="pipe")
    copier.join()
    assert pipe.is_fifo()
    with (machine.folder / "c").open() as file:
        assert "outer" in machine.call("opstat", "report", "-", stdin=file).stdout
    full = machine.call("opstat", "run", "-o", "/dev/full", "scenarios", "nested", status=125)
    assert "No space left on device" in full.stderr and "outer" in full.stderr
