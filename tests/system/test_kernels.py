"""Which multiplications ran in each op, in stripped and in generated code."""

import platform
from pathlib import Path

import pytest

from tests.system.harness import kernels_of, ordinary_user, processes_in

FLOATS, INTEGERS = ("sse", "sse") if platform.machine() == "x86_64" else ("neon", "dotprod")
KERNELS = {"floats": f"{FLOATS} f32", "integers": f"{INTEGERS} int8", "adding": "none"}
UNKNOWN = dict.fromkeys(KERNELS, "unknown")
# oneDNN's name for each instruction set: the CPU flag that its test needs, and opstat's name.
ONEDNN_ISAS = {
    "sse41": ("avx2", "sse"),
    "avx": ("avx2", "avx"),
    "avx2": ("avx2", "avx2"),
    "avx512_core": ("avx512bw", "avx512"),
    "avx512_core_vnni": ("avx512_vnni", "avx512-vnni"),
}
CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()
CAPS = [isa for isa, (flag, _) in ONEDNN_ISAS.items() if flag in CPU_FLAGS]


def run(machine, way, *options, **more):
    *_, process = machine.run_all("multiplying", way, options=["--by=address", *options], **more)
    return process


def from_capture(machine):
    text = machine.call("opstat", "report", "--by=address", "--format=json", "k.opstat").stdout
    return processes_in(text)[-1]


def test_stripped_code(machine):
    process = run(machine, "file")
    assert kernels_of(process) == KERNELS
    assert {each["symbol"] for each in process["code"] if "multiplying" in each["file"]} == {""}


@pytest.mark.parametrize("way", ["generated", "forked"])
def test_generated_code_that_is_gone_before_the_report(machine, way):
    process = run(machine, way, "-o", "k.opstat", **ordinary_user())
    assert kernels_of(process) == kernels_of(from_capture(machine)) == KERNELS
    # Reading the rest of its mapping would have brought in thousands.
    assert machine.output == "3 pages\n"


def test_an_address_that_held_different_kernels_is_unknown(machine):
    assert kernels_of(run(machine, "replaced")) == UNKNOWN


def test_memory_that_its_user_may_not_read_is_unknown(machine):
    assert kernels_of(run(machine, "closed", **ordinary_user())) == UNKNOWN


def test_a_recording_has_generated_kernels_which_the_daemon_alone_has_not(machine):
    machine.start_daemon()
    program = machine.start("multiplying", "generated", "again")
    program.expect("3 pages")
    machine.call("opstat", "record", "--pid", program.pid, "--last=10s", "-o", "k.opstat")
    assert kernels_of(from_capture(machine)) == KERNELS
    program.finish()
    assert kernels_of(machine.report(program, "--by=address")) == UNKNOWN


def logged_kernels(log):
    """From lines such as "op f32-7" and "onednn_verbose,exec,cpu,convolution,jit_1x1:avx2,"."""
    for part in log.split("op ")[1:]:
        name = part.split()[0]
        implementation = part.split(",exec,cpu,")[1].split(",")[1]
        isa = implementation.split(":")[-1]
        if isa in ONEDNN_ISAS:  # some, such as "gemm:jit", name none
            yield name, f"{ONEDNN_ISAS[isa][1]} {name.split('-')[0]}"


@pytest.mark.parametrize("cap", CAPS)
def test_onednn_under_each_cap(machine, cap):
    machine.env |= {"ONEDNN_MAX_CPU_ISA": cap.upper(), "OMP_NUM_THREADS": "1"}
    (process,) = machine.run_all("primitives", options=["--by=address", "--adapter=none"])
    found = kernels_of(process)
    logged = dict(logged_kernels(machine.output))
    wrong = {
        name: (found[name], kernel) for name, kernel in logged.items() if found[name] != kernel
    }
    print(f"{len(logged) - len(wrong)} of {len(logged)} are right", wrong)
    assert len(logged) >= 11 and len(wrong) <= 0.05 * len(logged)
