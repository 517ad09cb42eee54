"""An emulated arm64 machine with a PMU, booted by systemd, with opstat installed in it.

QEMU counts instructions exactly there, and makes each take two cycles.
"""

import base64
import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.system.harness import SOURCE

SYSROOT = SOURCE / ".cache/arm64"
BUILD = SOURCE / "build-arm64"
LIBRARY_FOLDERS = ["usr/lib/aarch64-linux-gnu", "lib/aarch64-linux-gnu", "usr/lib", "lib"]

# systemd cannot give a service its own mounts while the root is the initramfs itself.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount --bind / /mnt && cd /mnt && mount --move . / && exec chroot . /lib/systemd/systemd
"""
UNIT = """[Unit]
DefaultDependencies=no
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
Environment=PATH=/usr/local/bin:/usr/bin:/bin:/sbin
WorkingDirectory=/results
ExecStart=/bin/sh -c 'sh -x /script >log 2>&1; echo RESULTS; tar cz . | base64; echo END'
StandardOutput=tty
"""
SUDOERS = """Defaults !fqdn,!pam_session,!pam_setcred,!pam_acct_mgmt
user ALL=NOPASSWD: ALL
"""
FILES = {
    "init": INIT,
    "etc/systemd/system/default.target": "[Unit]\nRequires=test.service\n",
    "etc/systemd/system/sysinit.target": "[Unit]\nDefaultDependencies=no\n",
    "etc/systemd/system/basic.target": "[Unit]\nDefaultDependencies=no\n",
    "etc/systemd/system/multi-user.target": "[Unit]\n",
    "etc/systemd/system/test.service": UNIT,
    "etc/passwd": "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/results:/bin/sh\n"
    "opstatd:x:998:998::/:\nopstat-broker:x:997:997::/:\n",
    "etc/group": "root:x:0:\nuser:x:1000:\nopstatd:x:998:\nopstat-broker:x:997:\n",
    "etc/sudoers": SUDOERS,
    "etc/pam.d/sudo": "",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/hostname": "localhost\n",
    "etc/os-release": "ID=linux\n",
    "etc/machine-id": "0123456789abcdef0123456789abcdef\n",
}


AS_USER = """as_user() { su user -c "PATH=$PATH; $*"; }
"""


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


def copy_from_sysroot(path: str, root: Path) -> None:
    """`path` may be in / or /usr there."""
    source = next(filter(Path.exists, (SYSROOT / path, SYSROOT / "usr" / path)))
    copy_program(source, root / path, root)


def make_root(root: Path) -> None:
    for folder in ("proc", "sys", "dev", "run", "tmp", "var/tmp", "mnt", "results", "usr"):
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "var/tmp", "results"):
        (root / folder).chmod(0o1777)
    for path in (
        "bin/busybox",
        "bin/systemctl",
        "lib/systemd/systemd",
        "lib/systemd/systemd-journald",
    ):
        copy_from_sysroot(path, root)
    for helper in SYSROOT.glob("usr/lib/systemd/systemd-executor"):  # from systemd 255 on
        copy_program(helper, root / "lib/systemd" / helper.name, root)
    for folder in ("bin", "lib"):
        (root / "usr" / folder).symlink_to(f"../{folder}")
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    for path in ("bin/sudo", "libexec/sudo/sudoers.so"):
        copy_from_sysroot(path, root)
    (root / "usr/libexec").symlink_to("../libexec")
    for path, mode in {"init": 0o755, "bin/sudo": 0o4755, "etc/sudoers": 0o440}.items():
        (root / path).chmod(mode)

    install = ["env", f"DESTDIR={root}", "cmake", "--install", str(BUILD), "--strip"]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    programs = root / "usr/local/bin"
    for program in (
        *programs.iterdir(),
        *BUILD.glob("test-bin/scenarios*"),
        BUILD / "bin/bench-markers",
        BUILD / "test-bin/counted-team",
    ):
        copy_program(program, programs / program.name, root)


def run_in_guest(script: Path, folder: Path) -> dict[str, str]:
    """Runs a shell script there as root; `as_user COMMAND` drops that. Returns the files that it
    leaves, and its `log`."""
    root = folder / "root"
    make_root(root)
    (root / "script").write_text(AS_USER + script.read_text())
    pack = "find . | cpio --quiet -o -H newc -R 0:0 >../initrd"
    subprocess.run(pack, shell=True, cwd=root, check=True)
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
    # QEMU also exits with 0 after a panic.
    found = re.search(r"RESULTS\n(.*)\nEND", console, re.DOTALL)
    assert found, console
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(found[1]))) as archive:
        files = {Path(member.name).name: archive.extractfile(member) for member in archive}
        return {name: file.read().decode() for name, file in files.items() if file}


if __name__ == "__main__":
    # python3 -m tests.guest.machine SCRIPT
    with tempfile.TemporaryDirectory() as scratch:
        print(run_in_guest(Path(sys.argv[1]), Path(scratch))["log"])
