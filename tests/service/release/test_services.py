"""The packages of the service, and the wheel's `run` with each, in this order on one system."""

import re
import shutil
import subprocess

import pytest

from tests.service.booted import (
    MAIN_PID,
    boot,
    dependencies_of,
    make_root,
    start_server,
    wait_until_counted,
)
from tests.service.release.made import first_deb, tarball, wheel
from tests.system.harness import BUILD, SOURCE, check_teams, needs_root, processes_in

pytestmark = pytest.mark.release

SERVER_PID = "pgrep -x scenarios"


@pytest.fixture(scope="module")
def debian(deb, tmp_path_factory):
    needs_root()
    root = tmp_path_factory.mktemp("debian") / "root"
    libraries = {*dependencies_of(deb), *dependencies_of(first_deb())}
    make_root(root, ["sudo", "libgomp1", "python3-venv", *libraries])
    (root / "etc/hosts").write_text("127.0.0.1 localhost opstat-test\n")
    with boot(root) as booted:
        booted.run("useradd -m -s /bin/bash user; echo 'user ALL=NOPASSWD: ALL' >>/etc/sudoers")
        home = root / "home/user"
        (home / "build/bin").mkdir(parents=True)
        for file in (wheel(), tarball()):
            shutil.copy(file, home / "build")
        for program in ("teams", "scenarios"):
            shutil.copy(BUILD / "test-bin" / program, home / "build/bin")
        shutil.copy(first_deb(), root / "root/first.deb")
        shutil.copy(deb, root / "root/today.deb")
        booted.run("chown -R user: /home/user; chmod 700 /home/user")
        booted.run("python3 -m venv venv; venv/bin/pip install --no-index build/*.whl", "user")
        yield booted
    shutil.rmtree(root)


def check_that_the_service_counts_a_run(debian):
    run = "venv/bin/opstat run --format=json --report=run.json"
    assert debian.run(f"{run} -- pgrep -x opstatd 2>/dev/null", "user") == debian.run(MAIN_PID)
    output = debian.run(f"{run} --by=symbol -- build/bin/teams 2>/dev/null", "user")
    (process,) = processes_in(debian.run("cat run.json", "user"))
    check_teams(process, output)
    assert any(code["file"].endswith("/teams") and code.get("symbol") for code in process["code"])
    marked = "venv/bin/python -c 'import opstat\nwith opstat.op(\"mine\"): pass'"
    assert re.search(r"^mine +1 ", debian.run(f"venv/bin/opstat run -- {marked}", "user"), re.M)


def test_lintian_misses_only_a_maintainer_and_a_licence(deb):
    printed = subprocess.run(["lintian", deb], capture_output=True, text=True).stdout
    tags = {line.split()[2] for line in printed.splitlines()}
    maintainer = {"malformed-contact", "bogus-mail-host-in-debian-changelog"}
    assert tags == maintainer | {"no-copyright-file"}, printed


def test_the_first_releases_service(debian):
    debian.run("dpkg -i first.deb")
    check_that_the_service_counts_a_run(debian)


def test_the_upgrade_from_it_with_a_program_running(debian):
    start_server(debian)
    wait_until_counted(debian)
    daemon, server = debian.run(MAIN_PID), debian.run(SERVER_PID)
    assert "warning" not in debian.run("dpkg -i today.deb").lower()
    assert debian.run(MAIN_PID) not in (daemon, "0\n")
    assert "deleted" not in debian.run("ls -l /proc/$(pgrep -nx opstatd)/exe")
    wait_until_counted(debian)
    assert debian.run(SERVER_PID) == server


def test_todays_service(debian):
    check_that_the_service_counts_a_run(debian)


def test_the_tarballs_service_as_the_manual_says(debian):
    debian.run("dpkg --purge opstat; userdel opstatd; userdel opstat-broker; groupdel opstat")
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / "docs/install.md").read_text(), re.S)
    (block,) = (each for each in blocks if "tar " in each)
    # Its last command fails on a machine without a PMU.
    checked = debian.run(block.replace("scripts/wheel", ":"), "user", status=None)
    for check in ("Capabilities +opstat-broker", "Service +running", "Fresh pages"):
        assert re.search(f"^ok +{check}", checked, re.M), checked
    assert debian.run("readlink /proc/$(pgrep -x opstatd)/exe") == "/usr/local/bin/opstatd\n"
    assert debian.run("find /usr/local ! -user root -o ! -type l -perm -o+w") == ""
    wait_until_counted(debian)
    check_that_the_service_counts_a_run(debian)
    debian.run("systemctl reload opstatd")
