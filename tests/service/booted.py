"""A clean root of this distribution, booted with systemd in a container without a network."""

import os
import platform
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.system.harness import LONG_PATIENCE, PATIENCE, wait_until

MAIN_PID = "systemctl show --value -p MainPID opstatd"


def dependencies_of(deb):
    depends = subprocess.check_output(["dpkg-deb", "--field", deb, "Depends"], text=True)
    return [each.split()[0] for each in depends.split(",")]


def make_root(root, packages):
    release = platform.freedesktop_os_release()
    components = "main,universe" if release["ID"] == "ubuntu" else "main"
    packages = ["systemd-sysv", "systemd-container", *packages]
    command = [
        "mmdebstrap",
        "--quiet",
        "--variant=apt",
        f"--components={components}",
        "--dpkgopt=force-unsafe-io",
    ]
    subprocess.run(
        [*command, f"--include={','.join(packages)}", release["VERSION_CODENAME"], root], check=True
    )


class Booted:
    def __init__(self, root, init):
        self.root, self.init = root, init

    def run(self, script, user="root", status=0):
        """Returns all that the script prints."""
        enter = ["nsenter", "--all", f"--target={self.init}", "runuser", "--login", user]
        done = subprocess.run(
            [*enter, "-c", f"set -e; {script}"],
            env={"PATH": os.environ["PATH"] + ":/usr/sbin"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=LONG_PATIENCE,  # a script may install packages
        )
        assert status in (None, done.returncode), done.stdout
        return done.stdout


@contextmanager
def own_cgroups(wanted=lambda controllers: controllers in ("", "name=systemd")):
    """systemd and the kubelet take over the cgroups that they start in, so they get new ones."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    made = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        for _, top, kind, options, *_ in mounts if wanted(controllers) else []:
            is_old = kind == "cgroup" and controllers.split(",")[0] in options.split(",")
            if is_old or (kind, controllers) == ("cgroup2", ""):
                made.append(Path(top + own, f"opstat-test-{os.getpid()}"))
                made[-1].mkdir()
                for name in ("cpuset.cpus", "cpuset.mems") if "cpuset" in controllers else ():
                    (made[-1] / name).write_text((made[-1].parent / name).read_text())
    try:
        yield made
    finally:
        for top in made:
            wait_until(lambda: not any(file.read_text() for file in top.rglob("cgroup.procs")))  # noqa: B023
            for folder, _, _ in os.walk(top, topdown=False):
                os.rmdir(folder)


@contextmanager
def boot(root):
    """By the root's own systemd-nspawn: installing one could upgrade this machine's systemd."""
    libraries = root / "usr/lib" / f"{platform.machine()}-linux-gnu"
    nspawn = [
        next(libraries.glob("ld-linux*")),
        "--library-path",
        f"{libraries}:{libraries}/systemd",
    ]
    nspawn += [
        root / "usr/bin/systemd-nspawn",
        "--boot",
        "--quiet",
        "--console=pipe",
        f"--directory={root}",
    ]
    nspawn += [
        "--register=no",
        "--keep-unit",
        "--private-network",
        "--link-journal=no",
        "--machine=opstat-test",
    ]
    nspawn += ["--capability=CAP_PERFMON", "--system-call-filter=perf_event_open"]
    with own_cgroups() as cgroups:
        join = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in cgroups)
        script = join + 'mount -t tmpfs tmpfs /run; exec "$@"'
        container = subprocess.Popen(
            ["unshare", "--mount", "sh", "-ec", script, "-", *nspawn],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        children = Path(f"/proc/{container.pid}/task/{container.pid}/children")

        def find_init():
            assert container.poll() is None
            pids = children.read_text().split()
            return pids and Path(f"/proc/{pids[-1]}/root/run/systemd/private").exists() and pids[-1]

        try:
            booted = Booted(root, wait_until(find_init))
            booted.run("systemctl is-system-running --wait", status=None)
            yield booted
        finally:
            container.terminate()
            container.wait(PATIENCE)


def start_server(debian):
    command = "sleep 600 | /home/user/build/bin/scenarios relentless"
    debian.run(f"systemd-run --quiet --unit=server --uid=user sh -c '{command}'")


def wait_until_counted(debian):
    wait_until(
        lambda: re.search(
            r" running .* [1-9]\d* +\d+ +server.service",
            debian.run("opstat ps", "user", status=None),
        )
    )
