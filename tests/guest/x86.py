"""An emulated x86 machine whose PMU counts the misses of a cache model: see docs/testing.md.

It runs this machine's binaries under Debian's kernels, with the service started by systemd.
"""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.guest import system
from tests.system.harness import BUILD, PLAIN_BUILD, SOURCE

CACHE = SOURCE / ".cache/x86"
KERNELS = ("6.1", "6.12")
SKYLAKE, ICE_LAKE_SERVER, ALDER_LAKE = 85, 106, 151
PREPARE = """set -e
insmod /driver.ko hybrid={hybrid}
pmu {switches}
mount --bind /nmi_watchdog /proc/sys/kernel/nmi_watchdog
echo 3 >/proc/sys/kernel/perf_event_paranoid
clock=/sys/devices/system/clocksource/clocksource0/current_clocksource
while [ "$(cat $clock)" != tsc ]; do sleep 0.1; done
ip link set lo up
systemctl --no-ask-password start opstatd
set +e
"""


def copy_file(source: Path, root: Path) -> None:
    """To the same path, so that a program finds its libraries and a command its arguments."""
    target = root / source.absolute().relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        shutil.copy(source, target)


def copy_libraries(program: Path, root: Path) -> None:
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listed):
        copy_file(Path(library), root)


@dataclass
class Guest:
    kernel: str = KERNELS[-1]
    cpus: int = 1
    hybrid: bool = False  # then the even CPUs are of one kind, and the odd ones of another
    switches: tuple[str, ...] = ()  # of the PMU, which `pmu` can change in the guest
    files: tuple[Path, ...] = ()  # programs come with their libraries
    slowness: int = 0  # an instruction takes 2 ** slowness ns
    model: int = SKYLAKE  # of the CPU, unless it is hybrid

    def make_initrd(self, folder: Path, files: dict[str, str]) -> None:
        root = folder / "root"
        system.make_root(root, BUILD, "/dev/ttyS0", lambda each: copy_libraries(each, root))
        for file in (*(Path("/", path) for path in system.SYSTEM_PROGRAMS), *self.files):
            copy_file(file, root)
            copy_libraries(file, root)
        for program in (PLAIN_BUILD / "test-bin/scenarios", PLAIN_BUILD / "bin/hello"):
            shutil.copy(program, root / "usr/local/bin")
        shutil.copy(CACHE / self.kernel / "driver/driver.ko", root)
        shutil.copy(Path(__file__).parent / "pmu/switch.sh", root / "bin/pmu")
        prepare = PREPARE.format(hybrid=int(self.hybrid), switches=shlex.join(self.switches))
        system.write_files(root, files | {"start": prepare + files["start"]})
        system.pack(root, folder / "initrd")
        shutil.rmtree(root)

    def qemu(self, folder: Path, real_time: bool = False) -> list[str]:
        """The guest's terminal is QEMU's. The kernel's messages go into the file `console`."""
        page = folder / "page"
        page.write_bytes(bytes(1 << 20))
        model = ALDER_LAKE if self.hybrid else self.model
        megabytes = 1024 + 2 * ((folder / "initrd").stat().st_size >> 20)
        return [
            *("qemu-system-x86_64", "-nodefaults", "-no-reboot"),
            *("-nic", "none", "-display", "none"),
            *("-accel", "tcg,thread=single", "-m", str(megabytes)),
            *("-icount", f"shift={self.slowness},sleep={'on' if real_time else 'off'}"),
            *("-cpu", f"max,vendor=GenuineIntel,family=6,model={model},la57=off"),
            *("-smp", str(max(self.cpus, 1 + self.hybrid))),
            *("-plugin", f"{CACHE}/plugin.so,page={page}"),
            *("-object", f"memory-backend-file,id=page,share=on,size=1M,mem-path={page}"),
            *("-device", "ivshmem-plain,memdev=page"),
            *("-chardev", "stdio,id=terminal,signal=off", "-serial", "chardev:terminal"),
            *("-serial", f"file:{folder}/console"),
            *("-kernel", str(CACHE / self.kernel / "vmlinuz"), "-initrd", str(folder / "initrd")),
            "-append",
            "console=ttyS1 quiet maxcpus=1 panic=-1 mitigations=off tsc=reliable cryptomgr.notests",
        ]

    def run(self, script: str, timeout: int = 900) -> dict[str, str]:
        """Runs a shell script there as root; `as_user COMMAND` drops that. Returns the files that
        it leaves, and its `log`. The timeout is in CPU time, as a host may be busy."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            self.make_initrd(
                folder, {"start": system.RUN_SCRIPT, "script": system.FUNCTIONS + script}
            )
            terminal = subprocess.run(
                ["prlimit", f"--cpu={timeout}", *self.qemu(folder)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                errors="replace",
                timeout=4 * timeout,
                check=True,
            ).stdout
            console = (folder / "console").read_text(errors="replace")
        assert not re.search("WARNING:|BUG:", console), console
        return system.results_in(terminal + console)

    def interact(self, command: list[str], user: str) -> int:
        """Runs a command on the terminal, or without one a shell. Returns its status."""
        words = shlex.quote(shlex.join(command or ["sh"]))
        start = f'su {user} -c "PATH=$PATH; exec "{words}; echo "STATUS $?" >/dev/ttyS1\n'
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            self.make_initrd(folder, {"start": start})
            subprocess.run(self.qemu(folder, real_time=not command), check=True)
            console = (folder / "console").read_text(errors="replace")
        if found := re.search(r"STATUS (\d+)", console):
            return int(found[1])
        print(console, "The machine stopped before the command ended.", file=sys.stderr)
        return 125


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/guest",
        description="Runs a command, or a shell, on an emulated x86 machine with a PMU. The words "
        "of the command that are files here are copied in, programs with their libraries.",
    )
    add = parser.add_argument
    add("--kernel", choices=KERNELS, default=KERNELS[-1])
    add("--cpus", type=int, choices=range(1, 9), default=1)
    add("--hybrid", action="store_true", help="two kinds of core")
    add("--ice-lake", action="store_true", help="a CPU that has dram-bytes")
    add("--pmu", default="", metavar="SWITCH=VALUE,...", help="see docs/testing.md")
    add("--with", dest="files", action="append", default=[], metavar="FILE", help="copy it in too")
    add("--root", action="store_true", help="as root, and not as an ordinary user")
    add("command", nargs="*", help="after --")
    given = parser.parse_args()
    if missing := [file for file in given.files if not Path(file).is_file()]:
        parser.error(f"there is no file {missing[0]}")
    paths = {
        word: Path(word).resolve()
        for word in (*given.files, *given.command)
        if len(word) < 256 and Path(word).is_file()
    }
    switches = tuple(filter(None, given.pmu.split(",")))
    guest = Guest(given.kernel, given.cpus, given.hybrid, switches, tuple(paths.values()))
    guest.model = ICE_LAKE_SERVER if given.ice_lake else SKYLAKE
    command = [str(paths.get(word, word)) for word in given.command]
    return guest.interact(command, "root" if given.root else "user")


if __name__ == "__main__":
    sys.exit(main())
