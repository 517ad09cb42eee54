"""`opstat run`: the command keeps its streams, signals and status, and nothing is left behind."""

import json
import shutil
import signal
import subprocess

import pytest

from tests.system.harness import PATIENCE, processes_in, wait_until


def test_streams_and_status_are_the_commands(machine):
    script = "cat; echo complaint >&2; exit 7"
    done = machine.call("opstat", "run", "--", "sh", "-c", script, input="text", status=7)
    assert done.stdout == "text"
    assert done.stderr.startswith("complaint\nPROCESS")
    assert list((machine.folder / "opstat").iterdir()) == []


def test_command_gets_no_descriptor_or_signal_mask_of_ours(machine):
    for command in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        assert machine.call("opstat", "run", "--", *command).stdout == machine.call(*command).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_reaches_the_command_and_the_report_is_made(machine, number):
    command = ["opstat", "run", "--format=json", "--", "scenarios", "vandal"]
    run = machine.start(*command, stderr=subprocess.PIPE)
    run.expect("attached")
    run.send_signal(number)
    assert processes_in(run.stderr.read())[0].calls == {"honest": 10}
    assert run.wait(PATIENCE) == -number


def test_program_without_markers_gets_totals_and_a_hint(machine):
    (process,) = machine.run_all("true")
    assert process["ops"] == []
    assert process["outside_ops"]["page-faults"] == process["total"]["page-faults"] > 10
    assert "opstat_begin" in machine.call("opstat", "run", "true").stderr


def test_mode_off_counts_nothing(machine):
    process = machine.run("nested", options=["--mode", "OFF"])
    assert (process["mode"], process["ops"], process["total"]) == ("off", [], {})
    assert process["command"] == "scenarios"


def test_daemon_that_is_off_still_serves_runs(machine):
    machine.start_daemon(mode="off")
    machine.call("scenarios", "recursion")
    assert [(each["mode"], each["calls"]) for each in machine.listed().values()] == [("off", 0)]
    assert machine.run("recursion").calls == {"recursive": 3}


def test_service_is_used_unless_private(machine):
    machine.start_daemon()
    shared = machine.run("recursion")
    machine.run("recursion", options=["--private"])
    assert list(machine.listed()) == [shared["pid"]]


def test_second_terminal_finds_a_private_run(machine):
    run = machine.start("opstat", "run", "--", "scenarios", "vandal", stderr=subprocess.DEVNULL)
    run.expect("attached")
    assert [each["calls"] for each in machine.listed().values()] == [10]
    watch = machine.start("opstat", "watch", "--format=json", "--interval=20ms")
    assert json.loads(watch.stdout.readline())["processes"][0]["running"]
    run.kill()
    wait_until(lambda: list((machine.folder / "opstat").iterdir()) == [])
    watch.stdout.read()
    assert watch.wait(PATIENCE) == 0


def test_run_does_not_wait_for_a_background_child(machine):
    script = "mkfifo gate; (read -r line <gate) >/dev/null 2>&1 &"
    processes = machine.run_all("sh", "-c", script)
    (machine.folder / "gate").write_text("\n")
    assert (processes[0]["running"], processes[-1]["running"]) == (False, True)


def test_many_children_are_summed_up(machine):
    processes = machine.run_all("sh", "-c", "for i in $(seq 1100); do /bin/true; done; hello")
    assert len(processes) == 1024
    assert processes[-1].calls == {"fill": 1}
    assert "79 more child processes" in processes[0]["notes"][0]


def test_command_that_cannot_run_spares_the_old_report(machine):
    (machine.folder / "old").write_text("kept")
    missing = machine.call("opstat", "run", "--report=old", "--", "no-such-command", status=127)
    assert "no-such-command: No such file" in missing.stderr
    assert "Permission denied" in machine.call("opstat", "run", "./old", status=126).stderr
    assert (machine.folder / "old").read_text() == "kept"


def test_report_that_cannot_be_written_is_not_lost(machine):
    done = machine.call("opstat", "run", "--report=/dev/full", "hello", status=125)
    assert "No space left" in done.stderr and "fill" in done.stderr


def test_installation_in_a_folder_with_a_space(machine):
    moved = shutil.copytree(machine.installed, machine.folder / "my tools")
    done = machine.call(moved / "bin/opstat", "run", "--report=table", "cat", "/proc/self/maps")
    assert "libopstat-adapters.so" in done.stdout
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-e", "cylces"], 2, "Did you mean 'cycles'?"),
        (["-e", "cycles,", "fualts"], 2, "cannot count 'fualts'"),
        (["--simulate", "--cache", "ll=1.2.5M"], 2, "a cache is written"),
        (["--simulate", "--cache", "ll=1.3M"], 2, "power of two"),
        (["--cache", "l1=32K"], 2, "requires --simulate"),
        (["--simulate", "--cache", "l1=33K/8"], 2, "power of two"),
        (["--simulate", "--cache", "l7=1M"], 2, "name l1, l1i or ll"),
        (["-e", "cycles:pp"], 2, "no modifiers but"),
        (["--sort", "speed"], 2, "cannot sort by 'speed'"),
        (["--format", "xml"], 2, "'xml' is not one of table, markdown, json, csv"),
        (["--limit", "-1"], 2, "not a whole number"),
        (["--frobnicate"], 2, "--frobnicate"),
        (["--report", "/no/such/folder/file"], 125, "No such file"),
    ],
)
def test_bad_options_are_refused_before_the_command_runs(machine, options, status, message):
    done = machine.call("opstat", "run", *options, "--", "echo", "ran", status=status)
    assert message in done.stderr
    assert done.stdout == ""


def test_options_as_people_type_them(machine):
    options = ["-e", " Page-Faults , TASK-CLOCK,", "--events=minor-faults:u", "--by", "Type"]
    process = machine.run("recursion", options=options)
    assert list(process["total"]) == ["page-faults", "task-clock", "minor-faults"]


@pytest.mark.parametrize(
    "words",
    [
        "-e faults, task-clock --",
        "-e faults, task-clock",
        "-efaults , task-clock,",
        "--limit 5 --tree --events=faults ,task-clock",
    ],
)
def test_a_list_of_events_that_the_shell_has_split(machine, words):
    command = "echo -e faults, task-clock"
    run = ("opstat", "run", "--format=json", "--report=report")
    done = machine.call(*run, *words.split(), *command.split())
    assert done.stdout == machine.call(*command.split()).stdout
    (process,) = json.loads((machine.folder / "report").read_text())["processes"]
    assert list(process["total"]) == ["faults", "task-clock"]


@pytest.mark.parametrize(
    "counted, key",
    [
        ("page-faults", "faults"),
        ("faults", "Page-Faults:u"),
        ("faults/name=pf/", "page-faults/name=pf/"),
    ],
)
def test_sort_takes_any_name_of_an_event(machine, counted, key):
    options = ["-e", counted, "--sort", key]
    run = ("opstat", "run", "--report=-", *options, "scenarios", "faulting", 1, 2000)
    text = machine.call(*run).stdout
    assert text.splitlines()[2].startswith("touch ") and "Sorted by" not in text


@pytest.mark.parametrize(
    "command",
    [
        "opstat",
        "opstat run",
        "opstat ps",
        "opstat watch",
        "opstat report",
        "opstat top",
        "opstat record",
        "opstat diff",
        "opstat compare",
        "opstat events",
        "opstat doctor",
        "opstatd",
    ],
)
def test_help_has_examples_and_fits(machine, command):
    text = machine.call(*command.split(), "--help").stdout
    assert "Examples:" in text
    assert max(map(len, text.splitlines())) <= 100
