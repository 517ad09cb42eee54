"""--by symbol, line and address, and processes without markers."""

import csv
import shlex
import shutil
from pathlib import Path

import pytest

from tests.system.harness import NOBODY, SOURCE, as_user, needs_root, processes_in, wait_until

HOT = "void kernels::hot<long>(long)"
PROGRAM = SOURCE / "tests/programs/hot_code.cpp"
PROGRAMS_CPU_NS = 300_000_000  # it runs the op until its own clock has counted so much


def line_of(comment):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(comment))


def hottest(process):
    return next(place for place in process["code"] if place["name"] == "op")


def report(machine, started, *options):
    command = ("opstat", "report", "--format=json", "--pid", started.pid, *options)
    return processes_in(machine.call(*command).stdout)[0]


@pytest.mark.parametrize("mode", ["exact", "sampled"])
@pytest.mark.parametrize("way", ["program", "library", "forked"])
def test_the_hot_function_comes_first_with_its_line(machine, way, mode):
    library = machine.installed / "test-bin/libhot-code-library.so"
    options = ["--by=line", "--sort=cpu", "--mode", mode]
    *_, process = machine.run_all("hot-code", library if way == "library" else way, options=options)
    place = hottest(process)
    assert (place["symbol"], place["line"]) == (HOT, line_of("the hot line"))
    assert Path(place["source_file"]).name == PROGRAM.name
    assert Path(place["file"]).name == (library.name if way == "library" else "hot-code")
    assert any("cold" in each["symbol"] for each in process["code"])
    # It has ten times the turns of the cold one. In a virtual machine the op's task-clock also has
    # the time that the host took, which has no samples and is not on the program's clock.
    in_samples = place["counters"]["task-clock"]["self"]
    assert 0.5 * PROGRAMS_CPU_NS < in_samples < 1.1 * process.count("op", "task-clock")[0]


def test_each_fault_has_its_line(machine):
    (process,) = machine.run_all("hot-code", options=["--by=line", "--sort=page-faults"])
    place = hottest(process)
    assert place["line"] == line_of("the faulting line")
    faults = place["counters"]["page-faults"]
    assert (faults["self"], faults["method"]) == (process.calls["op"], "exact")


def test_objdump_takes_the_addresses(machine):
    folder = machine.folder / "it's here"
    folder.mkdir()
    program = shutil.copy(machine.installed / "test-bin/hot-code", folder)
    table = machine.call("opstat", "run", "--op=outer", "--by=address", "--", program).stderr
    address = table.splitlines()[2].split()[0]
    (command,) = (line for line in table.splitlines() if line.startswith("objdump"))
    listing = machine.call(*shlex.split(command)).stdout
    assert HOT in listing and f" {address.removeprefix('0x')}:" in listing
    assert "kernels::hot" in table.splitlines()[2] and "between ops" not in table


def test_generated_code_is_named_by_its_perf_map(machine):
    (process,) = machine.run_all("hot-code", "generated", options=["--by=symbol"])
    Path(f"/tmp/perf-{process['pid']}.map").unlink()
    assert (hottest(process)["symbol"], hottest(process)["file"]) == ("jit loop<1>", "[generated]")


@pytest.mark.parametrize("way", ["library", "generated"])
def test_a_containers_code_is_named_after_it_has_gone(machine, way):
    needs_root()
    machine.start_daemon(mode="sampled")
    programs = machine.installed / "test-bin"
    # Its /mnt and /tmp are its own, and end with it. It lingers for the daemon's next look.
    script = f"""mount -t tmpfs none /mnt && cp {programs}/*hot-code* /mnt && mkdir /mnt/sockets &&
        mount --bind $OPSTAT_DIR /mnt/sockets && mount -t tmpfs none /tmp &&
        OPSTAT_DIR=/mnt/sockets exec /mnt/hot-code $0"""
    argument = "/mnt/libhot-code-library.so" if way == "library" else way
    machine.call("unshare", "--mount", "--pid", "--fork", "sh", "-c", script, argument)
    text = machine.call("opstat", "report", "--format=json", "--by=symbol").stdout
    (process,) = processes_in(text)
    assert not process["running"]
    assert hottest(process)["symbol"] == (HOT if way == "library" else "jit loop<1>")


def test_a_program_that_is_rebuilt_gets_no_wrong_names(machine):
    machine.start_daemon()
    program = Path(shutil.copy(machine.installed / "test-bin/hot-code", machine.folder))
    deleted = machine.start(program)
    deleted.finish()
    program.unlink()
    assert hottest(report(machine, deleted, "--by=symbol"))["symbol"] == HOT

    shutil.copy(machine.installed / "test-bin/hot-code", program)
    overwritten = machine.start(program)
    overwritten.finish()
    machine.report(overwritten)
    program.write_bytes((machine.installed / "test-bin/scenarios").read_bytes())
    assert hottest(report(machine, overwritten, "--by=symbol"))["symbol"] == ""


def test_csv_and_unknown_op(machine):
    command = ("opstat", "run", "--report=-", "--by=line")
    text = machine.call(*command, "--format=csv", "--", "hot-code").stdout
    row = next(csv.DictReader(text.splitlines()))
    assert (row["name"], row["symbol"], row["task-clock:method"]) == ("op", HOT, "sampled")
    assert row["line"].endswith(f"hot_code.cpp:{line_of('the hot line')}")
    assert "the nearest is 'outer'" in machine.call(*command, "--op=outre", "hot-code").stdout


@pytest.mark.parametrize("service", [True, False])
def test_watch_of_a_process_without_markers(machine, service):
    if service:
        machine.start_daemon(mode="sampled")
    program = machine.start("hot-code", "unmarked")
    wait_until(lambda: len(list(Path(f"/proc/{program.pid}/task").iterdir())) == 2)
    watch = ("opstat", "watch", "--pid", program.pid, "--count=1", "--interval=300ms")
    (process,) = processes_in(machine.call(*watch, "--format=json").stdout)
    assert not process["has_markers"] and process["total"]["task-clock"] > 0
    assert (process["threads"][0]["name"], process["code"][0]["symbol"]) == ("busy", HOT)
    table = machine.call(*watch).stdout
    assert all(word in table for word in ("no markers", "busy", "TOTAL", "kernels::hot"))
    if service:
        wait_until(lambda: not machine.listed())


def test_only_its_owner_can_watch_a_process(machine):
    machine.start_daemon()
    program = machine.start("hot-code", "unmarked", **as_user(NOBODY))
    watch = ("opstat", "watch", "--pid", program.pid, "--count=1", "--interval=100ms")
    assert "no process" in machine.call(*watch, status=1, **as_user(NOBODY - 1)).stderr
    assert machine.listed() == {}
    assert "kernels::hot" in machine.call(*watch, **as_user(NOBODY)).stdout
