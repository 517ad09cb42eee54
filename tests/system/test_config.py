"""opstatd's configuration: reading it, refusing it, and reloading it."""

import re
import socket

import pytest

from tests.system.harness import SOURCE, wait_until

GOOD = """# a comment
[counting]
events = ["page-faults",
          "minor-faults"]
mode = " Exact "
scope = "THREAD"
"""


def counted(machine):
    program = machine.start("scenarios", "nested")
    program.finish()
    process = machine.report(program)
    return process["mode"], process["scope"], list(process["total"])


def refusal(machine, content):
    file = machine.folder / "my config.toml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    started, checked = (
        machine.call("opstatd", "--config", file.name, *more, status=2)
        for more in ([], ["--check"])
    )
    assert all(line in started.stderr for line in checked.stderr.splitlines())
    assert not machine.sockets.exists()
    return checked.stderr.replace(file.name, "")


@pytest.mark.parametrize(
    "saved", [GOOD, GOOD.replace("\n", "\r\n"), "\ufeff" + GOOD.replace("\n", "\r\n").strip()]
)
def test_crlf_and_a_bom_change_nothing(machine, saved):
    machine.start_daemon(mode=None, config=saved)
    assert counted(machine) == ("exact", "thread", ["page-faults", "minor-faults"])


def test_options_win(machine):
    machine.start_daemon("-e", "major-faults", mode="sampled", config=GOOD)
    assert counted(machine) == ("sampled", "thread", ["major-faults"])


@pytest.mark.parametrize(
    "content, words",
    [
        ("\n\n[counting]\nmdoe = 'exact'", [":4:", "'counting.mdoe'", "Did you mean 'mode'?"]),
        ("\ufeff[limits]\r\n\r\nThreads = 5\r\n", [":3:", "Did you mean 'threads'?"]),
        ("[limit]\nthreads = 5", [":1:", "no section 'limit'", "Did you mean 'limits'?"]),
        ("mode = 'exact'", [":1:", "belongs under [counting]"]),
        ("[counting]\nlog_level = 'info'", [":2:", "at the top"]),
        ("[counting]\nmode = 'exakt'", [":2:", "Did you mean 'exact'?"]),
        ("[counting]\nmode = exact", [":2:", "needs straight quotes"]),
        ("[counting]\nmode = ['exact']", [":2:", "one text"]),
        ("[counting]\nevents = ['cycles',\n'cylces']", [":3:", "Did you mean 'cycles'?"]),
        ("[limits]\nthreads = '5'", [":2:", "whole number", "without quotes"]),
        ("[limits]\ntime_percent = 101", [":2:", "from 1 to 100"]),
        ("[limits]\nthreads = 1\nthreads = 2", [":3:", "redefine"]),
        ("[access]\nview_all = ['no such']", [":2:", "no user 'no such'"]),
        ("[metrics]\nlisten = '9877'", [":2:", "with a port"]),
        ("[remote]\nlisten = '127.0.0.1:0'", [":1:", "lacks 'client_ca'"]),
        ("[remote]\n\ncertificate = 'none.pem'", [":3:", "none.pem: No such file"]),
        ('"\\u001b[2J" = 1', [":1:", "\\x1b[2J"]),
        ("metrics = true", [":1:", "[metrics]"]),
        (GOOD.encode("utf-16"), ["UTF-16"]),
        (b"#" * (2 << 20), ["limit of 1 MB"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_file_is_refused_with_its_line_and_the_nearest_name(machine, content, words):
    message = refusal(machine, content)
    assert all(word in message for word in words), message


def test_shipped_file_has_every_key_with_its_default(machine):
    text = re.sub(r"^#(?=\S)", "", (SOURCE / "packaging/opstatd.toml").read_text(), flags=re.M)
    limits = re.findall(r"^(\w+) = (\d+)", text.split("[limits]")[1].split("\n\n")[0], re.M)
    assert limits == [
        (key, n.replace("'", ""))
        for key, n in re.findall(
            r'{"(\w+)", ([\d\']+)', (SOURCE / "daemon/trust/limits.h").read_text()
        )
    ]
    faults = refusal(machine, text).splitlines()
    assert all(".pem" in fault or "group 'opstat'" in fault for fault in faults)


def test_reload_applies_and_a_bad_one_keeps_the_old(machine):
    daemon = machine.start_daemon(mode=None, config=GOOD)
    server = machine.start_server()
    server.serve(5)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = f"counting.mode = 'sampled'\nmetrics.listen = '127.0.0.1:{taken.getsockname()[1]}'"
        for bad, cause in (
            ("counting.mode = 'fast'", ":1: counting.mode"),
            (busy, "already in use"),
        ):
            logged = daemon.reload(bad)
            assert cause in logged and "the old configuration holds" in logged
    assert counted(machine) == ("exact", "thread", ["page-faults", "minor-faults"])
    daemon.reload(GOOD + "[limits]\nthreads = 100")
    assert machine.report(server).calls == {"request": 5}

    daemon.reload("counting.events = 'major-faults'")
    assert counted(machine) == ("sampled", "process", ["major-faults"])
    wait_until(lambda: server.serve(1) or server.pid in machine.listed())
    assert list(machine.report(server)["total"]) == ["major-faults"]


def test_a_port_that_is_taken_leaves_the_daemon_serving_and_is_tried_again(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        daemon = machine.start_daemon(config=f"metrics.listen = '127.0.0.1:{port}'")
        assert "tried again" in daemon.log.read_text()
        server = machine.start_server()
        assert list(machine.listed()) == [server.pid]
    wait_until(lambda: f"/metrics on port {port}" in daemon.log.read_text())


def test_metrics_over_ipv6_are_refused_by_the_check(machine):
    (machine.folder / "v6.toml").write_text("metrics.listen = '[::1]:9877'")
    assert "IPv4" in machine.call("opstatd", "--check", "--config=v6.toml", status=2).stderr


def test_a_lock_on_the_folder_does_not_keep_the_daemon_out_but_another_daemon_does(machine):
    machine.sockets.mkdir()
    machine.start("flock", machine.sockets, "sh", "-c", "echo held; read _").expect("held")
    machine.start_daemon()
    assert "another opstatd" in machine.call("opstatd", status=1).stderr
    assert machine.listed() == {}


def test_it_says_which_daemon_it_asks_in_place_of_the_named_one(machine):
    machine.start("opstat", "run", "--private", "--", "scenarios", "server").expect("ready")
    assert "so this asks the private one in" in machine.call("opstat", "ps").stderr
