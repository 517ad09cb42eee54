"""The TCP listener, and `--host`."""

import shutil
import socket
import ssl
import subprocess
import time

import pytest

from tests.system.certificates import CONFIG, make_certificates
from tests.system.harness import processes_in


@pytest.fixture
def board(machine):
    make_certificates(machine.folder / "pki")
    daemon = machine.start_daemon(mode="sampled", config=CONFIG)
    server = machine.start_server()
    machine.env["OPSTAT_DIR"] = "/nonexistent"
    return daemon, server


def at(daemon, name, host="localhost"):
    return "--host", f"{host}:{daemon.port_of('remote viewers')}", "--certs", f"pki/{name}"


def test_board_is_recorded_from_a_laptop(machine, board):
    daemon, server = board
    shutil.copytree(machine.folder / "pki/laptop", machine.folder / "opstat")
    machine.env["XDG_CONFIG_HOME"] = str(machine.folder)
    host = at(daemon, "")[:2]
    assert list(machine.listed(*host)) == [server.pid]
    assert "page-faults" in machine.call("opstat", "events", *host).stdout
    options = ("--mode=exact", "-e", "page-faults", "--iterations=5", "-o", "board.opstat")
    record = machine.start("opstat", "record", *host, *options)
    while record.poll() is None:
        server.serve(1)
        time.sleep(0.02)  # flat out, its faults would fill the kernel's ring in a busy moment
    assert record.returncode == 0
    (process,) = processes_in(
        machine.call("opstat", "report", "--format=json", "board.opstat").stdout
    )
    assert (process["mode"], process.calls, process.count("request")[0]) == (
        "exact",
        {"request": 5},
        500,
    )


def test_top_shows_a_board(machine, board):
    daemon, server = board
    server.serve(1)
    top = ("opstat", "top", "--interval=100ms", "--count=1")
    assert f"scenarios {server.pid}" in machine.call(*top, *at(daemon, "dashboard")).stdout


def test_view_changes_nothing_and_no_name_gets_nothing(machine, board):
    daemon, server = board
    watch = ("opstat", "watch", "--count=1", "--interval=10ms", "--format=json")
    (seen,) = processes_in(machine.call(*watch, "--mode=exact", *at(daemon, "dashboard")).stdout)
    assert seen["mode"] == "sampled" and "may view it" in seen["notes"][0]
    unmarked = machine.start("sleep", 600)
    machine.call(*watch, "--pid", unmarked.pid, *at(daemon, "dashboard"), status=1)
    assert (
        "kernel mode"
        in machine.call(*watch, "-e", "page-faults:k", *at(daemon, "laptop"), status=1).stderr
    )
    for command in (
        ["ps"],
        ["report"],
        ["events"],
        ["watch"],
        ["record", "-o-", "--pid", server.pid],
    ):
        refused = machine.call("opstat", *command, *at(daemon, "nameless"), status=1)
        assert refused.stdout == "" and "'nameless' has no rights" in refused.stderr


def test_without_a_trusted_certificate_there_is_nothing(machine, board):
    daemon, _ = board
    address = ("127.0.0.1", daemon.port_of("remote viewers"))
    forged = make_certificates(machine.folder / "forged")
    for certificate in (None, forged / "laptop", machine.folder / "pki/laptop"):
        context = ssl.create_default_context(cafile=machine.folder / "pki/ca.pem")
        context.set_alpn_protocols(["h2"])
        if certificate:
            context.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
        try:
            with context.wrap_socket(
                socket.create_connection(address), server_hostname="localhost"
            ) as tls:
                tls.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
                answer = tls.recv(100)
        except OSError:
            answer = b""
        assert bool(answer) == (certificate == machine.folder / "pki/laptop")
    with socket.create_connection(address) as plain:
        plain.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        assert plain.recv(100)[:1] in (b"", b"\x15")  # at most TLS's alert


def test_each_failure_names_its_cause(machine, board):
    daemon, _ = board

    def cause(*options):
        return machine.call("opstat", "ps", *options, status=1).stderr

    forged = make_certificates(machine.folder / "forged")
    assert "is not signed by" in cause(*at(daemon, "../forged/laptop"))
    shutil.copy(machine.folder / "pki/ca.pem", forged / "laptop")
    assert "signed by its client_ca" in cause(*at(daemon, "../forged/laptop"))
    assert "not for that name" in cause(*at(daemon, "laptop", "127.0.0.1"))
    assert "ca.pem: No such file" in cause(*at(daemon, "none"))
    shutil.copy(forged / "board/key.pem", forged / "laptop")
    assert "not the key of" in cause(*at(daemon, "../forged/laptop"))
    closed = at(daemon, "laptop")
    daemon.reload("")
    assert "nothing listens" in cause(*closed)


def test_reload_takes_a_right_away_at_once(machine, board):
    daemon, _ = board
    watch = machine.start(
        "opstat", "watch", "--format=json", "--interval=10ms", *at(daemon, "dashboard")
    )
    assert processes_in(watch.stdout.readline())
    daemon.reload(CONFIG + "[limits]\nthreads = 100")
    assert machine.listed(*at(daemon, "dashboard")) and watch.poll() is None
    daemon.reload(CONFIG.replace("dashboard", "other"))
    watch.stdout.read()
    assert watch.wait() == 1
    machine.call("opstat", "ps", *at(daemon, "dashboard"), status=1)


def test_silent_strangers_keep_no_other_host_out(machine, board):
    daemon, server = board
    address = ("127.0.0.1", daemon.port_of("remote viewers"))
    strangers = [
        socket.create_connection(address, source_address=("127.0.0.2", 0)) for _ in range(200)
    ]
    assert strangers[-1].recv(1) == b""
    for _ in range(70):  # more than one host may have at once
        assert list(machine.listed(*at(daemon, "dashboard"))) == [server.pid]


@pytest.mark.bulk
def test_a_daemon_that_goes_silent_ends_the_watch(machine, board):
    daemon, _ = board
    watch = machine.start("opstat", "watch", *at(daemon, "laptop"), stderr=subprocess.PIPE)
    watch.expect("---")
    with daemon.frozen():
        assert watch.wait(machine.patience) != 0
    assert "has gone" in watch.stderr.read()
