"""The header under other compilers, standards, linkers and sanitizers."""

import subprocess
import sys

import pytest

from tests.system.harness import SOURCE, check_teams

PROGRAMS = SOURCE / "tests/programs"
COMMON = [f"-I{SOURCE}/include", "-pthread", "-o", "program"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wcast-qual", "-Werror"]
SOURCES = [PROGRAMS / "every_function.c", PROGRAMS / "plugin.c"]


@pytest.mark.parametrize(
    "compiler",
    [
        "cc",
        "gcc -std=c99 -O2",
        "gcc -std=c11 -O2 -flto -static",
        "gcc -O3 -fno-pie -no-pie -fuse-ld=gold -ffunction-sections -Wl,--gc-sections",
        "g++ -xc++ -std=c++11 -Wold-style-cast -Wzero-as-null-pointer-constant",
        "clang -std=c99 -O2 -flto=thin -fuse-ld=lld -Wl,--gc-sections",
        "clang++ -xc++ -std=c++20 -O2 -Wold-style-cast",
    ],
)
def test_header_is_all_it_takes(machine, compiler):
    machine.call(*compiler.split(), *SOURCES, *COMMON, *STRICT)
    (process,) = machine.run_all("./program")
    scopes = {"softmax": 2} if "++" in compiler else {}
    assert process.calls == {"stem/conv1": 1, "in-plugin": 1} | scopes
    assert process.mishaps == (0, 0, 0)


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "g++ -xc++ -std=c++11"])
@pytest.mark.parametrize("off", ["-DOPSTAT_DISABLE", "-U__linux__"])
def test_header_compiles_out(machine, compiler, off):
    machine.call(*compiler.split(), "-O2", off, *SOURCES, *COMMON, *STRICT, "-s")
    assert b"opstat" not in (machine.folder / "program").read_bytes()
    assert not machine.run_all("./program")[0]["has_markers"]


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -O2 -fno-plt -Wl,-z,now,-z,relro",
        "gcc -fno-pie -no-pie",
        "clang -O2",
        "clang -fuse-ld=lld",
    ],
)
def test_openmp_workers_under_other_compilers(machine, compiler):
    machine.call(*compiler.split(), "-fopenmp", PROGRAMS / "teams.c", *COMMON)
    (process,) = machine.run_all("./program")
    check_teams(process, machine.output)


def test_two_openmp_runtimes_in_one_process_do_not_mix(machine):
    """LLVM's has GCC's functions too, so a wrong choice would run each team as one thread."""
    for compiler in ("gcc", "clang"):
        machine.call(
            compiler,
            "-fopenmp",
            "-shared",
            "-fPIC",
            PROGRAMS / "teams.c",
            *COMMON[:2],
            "-o",
            f"{compiler}.so",
        )
    load = "from ctypes import CDLL\nfor each in CDLL('./clang.so'), CDLL('./gcc.so'): each.teams()"
    (process,) = machine.run_all(sys.executable, "-c", load)
    assert machine.output.split() == ["24960"] * 4
    assert 12_000 <= process.count("large")[2] < 12_040


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
@pytest.mark.patient
def test_header_under_sanitizers(machine, sanitizers):
    flags = ["-std=c++20", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    sources = sorted(each for each in PROGRAMS.glob("*.cpp") if '"scenario.h"' in each.read_text())
    (machine.folder / "all.cpp").write_text("".join(f'#include "{each}"\n' for each in sources))
    machine.call("g++", *flags, "all.cpp", *COMMON)
    expected = {
        "concurrent": 2,
        "helpers": 2,
        "racing-names": 2000,
        "threads-in-turn 200": 202,
        "many-threads 50": 50,
        "other-thread": 100,
        "too-deep": 1100,
        "names": 10,
        "team": 10,
        "fork": 12,
        "close-all": 3,
        "flood": 10_000_000,
    }
    for scenario, calls in expected.items():
        options = ["-e", "page-faults" if scenario == "flood" else "minor-faults"]
        processes = machine.run_all("./program", *scenario.split(), options=options, input="")
        assert sum(each["calls"] + each["lost_calls"] for each in processes) == calls


def test_debug_information_that_valgrind_cannot_read_is_named(machine):
    machine.call("clang", "-gdwarf-5", "-O1", *COMMON, *SOURCES)
    done = subprocess.run(
        ["opstat", "run", "--simulate", "./program"], capture_output=True, **machine.options({})
    )
    assert ("-gdwarf-4" if done.returncode else "stem/conv1 ") in done.stderr
