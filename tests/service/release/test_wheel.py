"""What is in the wheel, and how its command behaves wherever pip has put it."""

import os
import re
import signal
import subprocess
import sys
import zipfile

import pytest

from tests.service.release.made import TOOLS, wheel
from tests.system.harness import SOURCE, ordinary_user

pytestmark = pytest.mark.release

GLIBC = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
MARKED = "import opstat\nwith opstat.op('mine'): print(open('/proc/self/maps').read())"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    zipfile.ZipFile(wheel()).extractall(folder)
    return folder


def dynamic(file, tag):
    listed = subprocess.check_output(["readelf", "--dynamic", file], text=True)
    return set(re.findall(rf"\({tag}\).*\[(.*)\]", listed))


def install(machine, name, *options):
    """In a virtual environment, which is then all of PATH but the system's folders."""
    folder = machine.folder / name
    machine.call(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = (TOOLS / "python/bin/pip", "--python", folder / "bin/python")
    machine.call(*pip, "install", "--no-index", *options, wheel())
    machine.env["PATH"] = f"{folder}/bin:/usr/bin:/bin"
    return folder


def test_it_is_small_and_manylinux(machine):
    assert wheel().stat().st_size < 40e6
    shown = " ".join(machine.call(TOOLS / "python/bin/auditwheel", "show", wheel()).stdout.split())
    assert int(re.search(r'following platform tag: "manylinux_2_(\d+)_x86_64"', shown)[1]) <= 28


def test_what_goes_into_a_program_needs_only_glibc(unpacked):
    libraries = [*unpacked.glob("opstat/_installation/lib/opstat/*.so*"), *unpacked.glob("*/*.so")]
    assert {"libopstat-adapters.so", "_markers.so"} < {each.name for each in libraries}
    for library in libraries:
        assert dynamic(library, "NEEDED") <= GLIBC and not dynamic(library, "R\\w*PATH")


def test_all_that_is_bundled_has_its_notice(unpacked):
    folders = {each.parent.name for each in unpacked.glob("*.dist-info/licenses/*/*")}
    ninja = ["ninja", "-C", SOURCE / "build-wheel", "-t", "commands", "product"]
    links = subprocess.check_output(ninja, text=True)
    linked = set(re.findall(r"(?:linux-gnu/lib|libbundled_)([a-z0-9]+)[\w+-]*\.a\b", links))
    loaded = {
        re.match("lib([A-Za-z]+)", each.name)[1].lower() for each in unpacked.rglob("bundled/*")
    }
    assert {"grpc", "pfm", "spdlog"} < linked and "systemd" in loaded
    within = {"gpr": "grpc", "upb": "grpc", "address": "grpc", "cares": "c-ares", "crypto": "ssl"}
    within |= {"ncursesw": "ncurses", "tinfo": "ncurses", "dw": "elfutils", "bz": "bzip2"}
    for name in linked | loaded:
        assert any(re.match(f"(lib)?{within.get(name, name)}", each) for each in folders), name


@pytest.mark.parametrize("how", [["opstat"], ["python", "-m", "opstat"]])
def test_the_command_gets_what_it_would_get_alone(machine, how):
    install(machine, "venv")
    run = (*how, "run", "--")
    machine.env = {name: machine.env[name] for name in ("PATH", "XDG_RUNTIME_DIR", "OPSTAT_DIR")}
    machine.env["ODD"] = "a=\n b"  # and Python would add to this locale

    def variables(*before):
        printed = machine.call(*before, "env", "-0").stdout
        return dict(each.split("=", 1) for each in printed.split("\0") if each)

    alone, measured = variables(), variables(*run)
    for name in list(measured):
        if name.startswith("OPSTAT_") or "/_installation/" in measured[name]:
            del measured[name]
            alone.pop(name, None)
    assert "LD_LIBRARY_PATH" not in variables(*run)
    added = {"ASAN_OPTIONS": "verify_asan_link_order=0", "ONEDNN_ITT_TASK_LEVEL": "1"}
    assert measured == alone | added

    signals = ("grep", "^Sig[IB]", "/proc/self/status")
    ignored = "HUP,INT,PIPE,XFSZ" if how == ["opstat"] else "HUP,INT"
    for before in (["env"], ["env", f"--ignore-signal={ignored}", "--block-signal=USR1"]):
        assert (
            machine.call(*before, *run, *signals).stdout == machine.call(*before, *signals).stdout
        )
    machine.call(*run, "sh", "-c", "exit 7", status=7)
    machine.call(*run, "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    waiting = machine.start(*run, "sh", "-c", "trap 'exit 9' TERM; echo ready; read line")
    waiting.expect("ready")
    waiting.terminate()
    assert waiting.wait() == 9


def test_moved_read_only_and_with_odd_characters(machine):
    moved = install(machine, "venv", "--no-compile").rename(machine.folder / "my {new} env [1]")
    machine.call("chmod", "-R", "a+rX,a-w", moved)
    machine.env["PATH"] = f"{moved}/bin:/usr/bin:/bin"
    (process,) = machine.run_all("python", "-c", MARKED, **ordinary_user())
    assert process.calls == {"mine": 1}
    assert "libopstat-adapters.so" in machine.output and "/bundled/" not in machine.output
    machine.call("chmod", "-R", "u+w", moved)


def test_the_users_libraries_do_not_replace_its_own(machine):
    folder = install(machine, "venv")
    for library in folder.rglob("bundled/*"):
        (machine.folder / library.name).write_text("not a library")
    machine.env["LD_LIBRARY_PATH"] = str(machine.folder)
    printed = machine.call("opstat", "run", "--", "printenv", "LD_LIBRARY_PATH").stdout
    assert printed == f"{machine.folder}\n"


@pytest.mark.parametrize("option", ["--target", "--prefix"])
def test_other_places_that_pip_installs_in(machine, option):
    folder = install(machine, "venv", option, machine.folder / "elsewhere")
    (launcher,) = (each for each in machine.folder.rglob("bin/opstat") if "_inst" not in str(each))
    assert folder not in launcher.parents
    os.symlink(launcher, folder / "bin/opstat")  # as pipx does
    assert wheel().name.split("-")[1] in machine.call("opstat", "--version").stdout


def test_the_header_as_the_manual_says(machine):
    install(machine, "venv")
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / "docs/install.md").read_text(), re.S)
    (block,) = (each for each in blocks if "get_include" in each)
    (machine.folder / "program.c").symlink_to(SOURCE / "examples/hello.c")
    machine.call("sh", "-ec", block)
    assert machine.run_all("./a.out")[0].calls == {"fill": 1}
