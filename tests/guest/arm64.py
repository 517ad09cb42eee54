"""An emulated arm64 machine with a PMU, booted by systemd, with opstat installed in it.

QEMU counts instructions exactly there, and makes each take two cycles.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.guest import system
from tests.system.harness import SOURCE

SYSROOT = SOURCE / ".cache/arm64"
BUILD = SOURCE / "build-arm64"
LIBRARY_FOLDERS = ["usr/lib/aarch64-linux-gnu", "lib/aarch64-linux-gnu", "usr/lib", "lib"]


def copy_program(source: Path, target: Path, root: Path) -> None:
    """With the shared libraries that it needs, all in /lib."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source != target:
        shutil.copy(source, target)
    headers = subprocess.check_output(["aarch64-linux-gnu-readelf", "-d", source], text=True)
    for name in re.findall(r"NEEDED.*\[(.*)\]", headers):
        if not (root / "lib" / name).exists():
            places = (
                SYSROOT / top / sub / name
                for top in LIBRARY_FOLDERS
                for sub in (".", "systemd", "../libexec/sudo")
            )
            copy_program(next(filter(Path.exists, places)), root / "lib" / name, root)


def make_root(root: Path) -> None:
    system.make_root(root, BUILD, "/dev/console", lambda each: copy_program(each, each, root))
    for path in (*system.SYSTEM_PROGRAMS, "bin/sudo", "libexec/sudo/sudoers.so"):
        source = next(filter(Path.exists, (SYSROOT / path, SYSROOT / "usr" / path)))
        copy_program(source, root / path, root)
    for helper in SYSROOT.glob("usr/lib/systemd/systemd-executor"):  # from systemd 255 on
        copy_program(helper, root / "lib/systemd" / helper.name, root)
    (root / "usr/libexec").symlink_to("../libexec")
    (root / "bin/sudo").chmod(0o4755)
    for program in (
        *BUILD.glob("test-bin/scenarios*"),
        BUILD / "bin/bench-markers",
        BUILD / "test-bin/counted-team",
        BUILD / "test-bin/multiplying",
    ):
        copy_program(program, root / "usr/local/bin" / program.name, root)


def run_in_guest(script: Path, folder: Path) -> dict[str, str]:
    """Runs a shell script there as root; `as_user COMMAND` drops that. Returns the files that it
    leaves, and its `log`."""
    root = folder / "root"
    make_root(root)
    files = {"start": system.RUN_SCRIPT, "script": system.FUNCTIONS + script.read_text()}
    system.write_files(root, files)
    system.pack(root, folder / "initrd")
    qemu = (
        "qemu-system-aarch64 -accel tcg -M virt -cpu neoverse-n1,pmu=on -smp 1 -m 1024"
        " -icount shift=1,sleep=off -nic none -display none -monitor none -serial stdio -no-reboot"
    )
    boot = ["-kernel", str(next(SYSROOT.glob("boot/vmlinuz-*"))), "-initrd", str(folder / "initrd")]
    console = subprocess.run(
        [*qemu.split(), *boot, "-append", "console=ttyAMA0 quiet panic=-1"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        errors="replace",
        timeout=3600,
        check=True,
    ).stdout
    return system.results_in(console)


if __name__ == "__main__":
    # python3 -m tests.guest.arm64 SCRIPT
    with tempfile.TemporaryDirectory() as scratch:
        print(run_in_guest(Path(sys.argv[1]), Path(scratch))["log"])
