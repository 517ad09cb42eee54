"""Programs built with the released headers are counted rightly by today's daemon."""

import errno
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.compatibility.released import RELEASED
from tests.system.harness import PATIENCE, SOURCE


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """By the headers that its library is built with. The program's own are the released ones."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(RELEASED / "include.tar.xz") as archive:
        archive.extractall(folder)

    def build(source, root, *more):
        command = ["cc", "-pthread", f"-I{root}/include", SOURCE / "tests" / source, *more]
        subprocess.run(command, cwd=folder, check=True, timeout=PATIENCE)

    for name, root in (("released", folder), ("today's", SOURCE)):
        library = folder / f"{name}.so"
        build("programs/plugin.c", root, "-shared", "-fPIC", "-o", library)
        build("compatibility/annotated.c", folder, library, "-o", name)
    build("compatibility/mixed.c", SOURCE, folder / "released.so", "-o", "mixed")
    return folder


def check_calls(process):
    each_inference = dict.fromkeys(("block", "matmul", "softmax"), 5)
    assert process.calls == {"warm-up": 1, "load": 1, "in-plugin": 1} | each_inference
    assert process.mishaps == (0, 0, 0)
    assert [process.stage(name)["iterations"] for name in ("first", "steady")] == [1, 4]
    phases = {phase["name"]: phase["calls"] for phase in process["phases"]}
    assert phases == {"(no phase)": 3, "prefill": 3, "decode": 12}
    assert ["block", "matmul"] in [row["path"] for row in process["paths"]]
    assert process["runtimes"] == ["Toy 1.0"]
    matmul, softmax = process.ops["matmul"], process.ops["softmax"]
    assert (matmul["type"], matmul["shape"]) == ("MatMul", "f32[8,64]")
    assert matmul["details"] == {"Transposed": "yes"}
    assert matmul["work"] == {"flops": 65536, "bytes": 4096}
    assert (softmax["role"], softmax["work"]) == ("kernel", {"flops": 300, "bytes": 200})


def check_faults(process, event):
    assert process.count("load", event) == (50, 50, 0)
    assert process.count("block", event) == (15, 315, 0)
    assert process.count("matmul", event) == (300, 300, 200)
    assert process.count("softmax", event) == (10, 10, 0)
    steady = {op["name"]: op["counters"][event]["self"] for op in process.stage("steady")["ops"]}
    assert steady == {"block": 12, "matmul": 240, "softmax": 8}


# The first event comes from the kernel's records, and the second is read at each marker.
@pytest.mark.parametrize("event", ["page-faults", "minor-faults"])
@pytest.mark.parametrize("library", ["released", "today's"])
def test_under_run(machine, programs, library, event):
    (process,) = machine.run_all(programs / library, options=["-e", event])
    check_calls(process)
    check_faults(process, event)


def test_without_perf_events_it_has_calls_and_says_that_counts_are_missing(machine, programs):
    (process,) = machine.run_all(programs / "released", before=["refusing", errno.EPERM])
    check_calls(process)
    assert [op["counters"] for op in process["ops"]] == [{}] * len(process["ops"])
    assert process["unattributed"]["page-faults"] >= 375
    assert any("opstat.h is too old" in note for note in process["notes"])


@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_found_by_the_service(machine, programs, mode):
    machine.start_daemon("-e", "minor-faults", mode=mode)
    program = machine.start(programs / "released")
    program.finish()
    process = machine.report(program)
    assert process["mode"] == mode
    check_calls(process)
    check_faults(process, "minor-faults")


@pytest.mark.parametrize("limit", ["unlimited", "200000000"])
def test_a_released_library_that_is_loaded_late(machine, programs, limit):
    """Under the limit the program has a small catalog, which the library cannot share."""
    (process,) = machine.run_all(
        "prlimit", f"--as={limit}", "small", "-", 0, programs / "released.so"
    )
    assert process.calls == {"first": 1, "in-plugin": 1, "last": 1}
    assert process.mishaps == (0, 0, 0)


def test_threads_of_both_headers_use_a_few_pooled_rings_again_and_again(machine, programs):
    daemon = machine.start_daemon(mode="sampled")
    program = machine.start(programs / "mixed")
    program.expect("served")
    process = machine.report(program)
    assert (process.calls, process.mishaps) == ({"request": 1001}, (0, 0, 0))
    assert 1 <= Path(f"/proc/{daemon.pid}/maps").read_text().count("opstat-pool") < 20
