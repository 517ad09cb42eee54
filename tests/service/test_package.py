"""The .deb through its life, in the order of these tests, and the header in other projects."""

import re
import shutil

import pytest

from tests.service.booted import (
    MAIN_PID,
    boot,
    dependencies_of,
    make_root,
    start_server,
    wait_until_counted,
)
from tests.system.certificates import CONFIG, make_certificates
from tests.system.harness import BUILD, SOURCE, needs_root, processes_in, wait_until


@pytest.fixture(scope="module")
def debian(deb, tmp_path_factory):
    needs_root()
    root = tmp_path_factory.mktemp("debian") / "root"
    make_root(root, ["sudo", "libgomp1", *dependencies_of(deb)])
    (root / "etc/hosts").write_text("127.0.0.1 localhost opstat-test\n")
    with boot(root) as booted:
        booted.run("useradd -m -s /bin/bash user; echo 'user ALL=NOPASSWD: ALL' >>/etc/sudoers")
        home = root / "home/user"
        (home / "build/bin").mkdir(parents=True)
        shutil.copy(deb, home / "build")
        for program in ("bin/hello", "test-bin/teams", "test-bin/scenarios"):
            shutil.copy(BUILD / program, home / "build/bin")
        booted.run("chown -R user: /home/user; chmod 700 /home/user")
        yield booted
    shutil.rmtree(root)


def test_readmes_example(debian):
    blocks = re.findall(r"```sh\n(.*?)```", (SOURCE / "README.md").read_text(), re.S)
    (example,) = (block for block in blocks if "scripts/package" in block)
    output = debian.run(example.replace("scripts/package", ":"), "user")
    print(output)
    assert re.search(r"^fill +memset +1 ", output, re.M) and "FAULT " not in output
    assert debian.run("systemctl is-enabled opstatd opstatd.socket").split() == ["enabled"] * 2


def test_adapters_and_symbols_are_found(debian):
    debian.run("opstat run --format=json --by=symbol --report=run.json -- build/bin/teams", "user")
    (process,) = processes_in(debian.run("cat run.json", "user"))
    assert any(thread["marks"] for thread in process["threads"] if thread["tid"] != process["pid"])
    assert any(code["file"].endswith("/teams") and code.get("symbol") for code in process["code"])
    variables = debian.run("opstat env", "user")
    assert all((debian.root / path).exists() for path in re.findall(r"/(usr/[\w./-]+)", variables))
    assert "/usr/lib/opstat/python" in variables


def test_sandbox(debian):
    held = {}
    for name in ("opstatd", "opstat-broker"):
        status = debian.run(f"cat /proc/$(pgrep -x {name})/status")
        held[name] = int(re.search(r"CapBnd:\s*(\w+)", status)[1], 16)
        assert re.search(r"Seccomp:\s*2", status) and not re.search(r"Uid:\s*0", status)
    assert held == {"opstatd": 0, "opstat-broker": 1 << 38 | 1 << 21 | 1 << 19 | 1 << 2}
    for unit in ("opstatd.service", "opstat-broker@x.service"):
        print(debian.run(f"systemd-analyze security --threshold=25 {unit}").splitlines()[-1])
        assert debian.run(f"systemd-analyze verify --man=no {unit}") == ""
    assert debian.run("stat -c %U:%a /run/opstat-broker.sock") == "opstatd:600\n"


def test_sockets_start_it_and_it_outlives_kills(debian):
    debian.run("systemctl stop opstatd")
    start_server(debian)
    wait_until(lambda: debian.run(MAIN_PID) != "0\n")
    for victim in ("opstatd", "opstat-broker"):
        wait_until_counted(debian)
        before = debian.run(MAIN_PID)
        debian.run(f"kill -9 $(pgrep -x {victim})")
        wait_until(lambda: debian.run(MAIN_PID) not in (before, "0\n"))  # noqa: B023
    wait_until_counted(debian)


def test_watchdog_restarts_a_frozen_daemon(debian):
    folder = "/run/systemd/system/opstatd.service.d"
    shorten = r"printf '[Service]\nWatchdogSec=3\nWatchdogSignal=KILL'"
    restart = "systemctl daemon-reload; systemctl restart opstatd"
    debian.run(f"mkdir {folder}; {shorten} >{folder}/short.conf; {restart}")
    before = debian.run(MAIN_PID)
    assert debian.run(f"sleep 4; {MAIN_PID}; kill -STOP {before}") == before
    wait_until(lambda: debian.run(MAIN_PID) not in (before, "0\n"))
    debian.run(f"rm -r {folder}; {restart}")


def test_reload_with_the_network_and_the_group(debian):
    make_certificates(debian.root / "etc/opstat/pki")
    config = debian.root / "etc/opstat/opstatd.toml"
    good = CONFIG.replace(":0", ":7877") + "[metrics]\nusers = ['user']\n"
    config.write_text(good)
    debian.run("chown opstatd /etc/opstat/pki/board/key.pem; systemctl reload opstatd")
    before = debian.run(MAIN_PID)
    config.write_text("[counting]\nmdoe = 'off'")
    debian.run("systemctl reload opstatd", status=1)
    wait_until(
        lambda: "opstatd.toml:2: there is no key" in debian.run("journalctl -u opstatd -p err")
    )
    config.write_text(good)
    wait_until_counted(debian)
    assert "server.service" in debian.run(
        "opstat ps --host localhost --certs /etc/opstat/pki/laptop"
    )
    fetch = (
        "exec 3<>/dev/tcp/127.0.0.1/9877; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3"
    )
    assert 'op="faulting"' in debian.run(fetch)
    debian.run("useradd -m -s /bin/bash other; useradd -m -s /bin/bash -G opstat admin")
    assert ["server" in debian.run("opstat ps", user) for user in ("other", "admin")] == [
        False,
        True,
    ]
    assert debian.run(MAIN_PID) == before


def test_manual_and_completion(debian, machine):
    manual = machine.call(
        "man",
        "--warnings",
        "-M",
        debian.root / "usr/share/man",
        "opstat",
        "opstatd",
        "opstat-broker",
    )
    assert manual.stderr == "" and all(
        word in manual.stdout for word in ("opstat record", "--fail-if", "--config")
    )
    complete = (
        ". /usr/share/bash-completion/completions/opstat; COMP_WORDS=({});"
        "COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _opstat $COMP_WORDS; echo ${{COMPREPLY[@]}}"
    )
    for typed, offered in {
        "opstat re": "report record",
        "opstat run --mode ''": "exact sampled off",
        "opstatd --co": "--config",
        "opstat run -- --m": "",
    }.items():
        assert debian.run(complete.format(typed), "user").strip() == offered


def build_outside(machine, name, finding, *options):
    project = machine.folder / name
    project.mkdir()
    shutil.copy(SOURCE / "examples/hello.c", project)
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(outside C)", *finding]
    lines += ["add_executable(hello hello.c)", "target_link_libraries(hello opstat::opstat)"]
    (project / "CMakeLists.txt").write_text("\n".join(lines))
    machine.call("cmake", "-GNinja", "-S", project, "-B", project / "build", *options)
    machine.call("cmake", "--build", project / "build")
    assert machine.run_all(project / "build/hello")[0].calls == {"fill": 1}
    return (project / "build/CMakeCache.txt").read_text()


@pytest.mark.patient
def test_outside_projects(debian, machine):
    usr = debian.root / "usr"
    assert str(usr) in build_outside(
        machine, "installed", ["find_package(opstat 0.1 REQUIRED)"], f"-DCMAKE_PREFIX_PATH={usr}"
    )
    machine.env["PKG_CONFIG_PATH"] = str(usr / "share/pkgconfig")
    machine.call("sh", "-c", "cc installed/hello.c $(pkg-config --cflags --libs opstat)")
    commit = machine.call("git", "-C", SOURCE, "rev-parse", "HEAD").stdout.strip()
    fetch = [
        "include(FetchContent)",
        f'FetchContent_Declare(opstat GIT_REPOSITORY "file://{SOURCE}" GIT_TAG {commit})',
    ]
    cache = build_outside(machine, "fetched", [*fetch, "FetchContent_MakeAvailable(opstat)"])
    assert not re.search("grpc|protoc|pkg_config|CMAKE_CXX_COMPILER", cache, re.I)


def test_upgrade_keeps_the_configuration_and_restarts(debian):
    before = debian.run(MAIN_PID)
    newer = "dpkg-deb -R /home/user/build/opstat_*.deb new;"
    newer += "sed -i 's/^Version: .*/&+1/' new/DEBIAN/control"
    debian.run(
        f"{newer}; dpkg-deb -Znone -b new; dpkg -i new.deb; grep -q remote /etc/opstat/opstatd.toml"
    )
    assert debian.run(MAIN_PID) not in (before, "0\n")
    wait_until_counted(debian)


def test_purge_leaves_nothing_and_harms_no_program(debian):
    output = debian.run(
        "rm -r /etc/opstat/pki /root/new*; dpkg --purge opstat; systemctl is-active server"
    )
    assert "warning" not in output.lower()
    wait_until(lambda: debian.run("pgrep opstat", status=None) == "")
    assert (
        debian.run("find /etc /usr /var/lib /run -xdev -name '*opstat*' ! -path '/run/systemd/*'")
        == ""
    )
    assert debian.run("systemctl list-units --all --no-legend 'opstat*.s[eo]*'") == ""
