"""What both emulated machines boot: a small system in memory, with systemd and opstat in it."""

import base64
import io
import re
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path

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
ExecStart=/bin/sh /start
StandardInput=tty-force
TTYPath={terminal}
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
SYSTEM_PROGRAMS = (
    "bin/busybox",
    "bin/systemctl",
    "lib/systemd/systemd",
    "lib/systemd/systemd-journald",
)
# For scripts. wait_for gives up after 20 s of the guest's time.
FUNCTIONS = """as_user() { su user -c "PATH=$PATH; $*"; }
wait_for() { timeout 20 sh -c "until $1; do sleep 0.05; done" || exit; }
"""
# For /start: runs /script, and prints the files that it leaves for results_in().
RUN_SCRIPT = """sh -x /script </dev/null >log 2>&1
echo RESULTS; tar cz . | base64; echo END
stty onlcr  # which waits until all has been sent
"""


def write_files(root: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def make_root(
    root: Path, build: Path, terminal: str, add_libraries: Callable[[Path], None]
) -> None:
    """All but SYSTEM_PROGRAMS, which come from the caller's architecture, and /start."""
    for folder in ("proc", "sys", "dev", "run", "tmp", "var/tmp", "mnt", "results", "usr"):
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "var/tmp", "results"):
        (root / folder).chmod(0o1777)
    for folder in ("bin", "lib"):
        (root / folder).mkdir()
        (root / "usr" / folder).symlink_to(f"../{folder}")
    write_files(root, FILES | {"etc/systemd/system/test.service": UNIT.format(terminal=terminal)})
    (root / "init").chmod(0o755)
    (root / "etc/sudoers").chmod(0o440)
    install = ["env", f"DESTDIR={root}", "cmake", "--install", str(build), "--strip"]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    for program in (*root.glob("usr/local/bin/*"), *root.glob("usr/local/lib/opstat/*.so")):
        add_libraries(program)


def pack(root: Path, initrd: Path) -> None:
    """Appends to the file: the kernel unpacks one archive over another."""
    with initrd.open("ab") as file:
        command = "find . -mindepth 1 | cpio --quiet -o -H newc -R 0:0"
        subprocess.run(command, shell=True, cwd=root, stdout=file, check=True)


def results_in(console: str) -> dict[str, str]:
    # QEMU also exits with 0 after a panic.
    found = re.search(r"RESULTS\n(.*)\nEND", console, re.DOTALL)
    assert found, console[-2000:]
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(found[1]))) as archive:
        files = {Path(member.name).name: archive.extractfile(member) for member in archive}
        return {name: file.read().decode() for name, file in files.items() if file}
