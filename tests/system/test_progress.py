"""Long work tells how far it has come, on a terminal only."""

import re

COMPARE = "opstat compare --runs 1 'scenarios faulting' 'scenarios faulting' >table"
# The reader has the file open before the pause begins.
READ = "mkfifo slow; (sleep 0.7; cat a.opstat) >slow & opstat report slow >table"


def on_terminal(machine, command):
    return machine.call("script", "-qec", command, "/dev/null", input=b"", encoding=None).stdout


def test_rounds_of_a_comparison(machine):
    shown = on_terminal(machine, COMPARE)
    assert b"\rRound 1 of 1, the old command." in shown
    assert b"\r\x1b[Kopstat: Warning" in shown
    assert "Round" not in machine.call("sh", "-c", COMPARE).stderr


def test_reading_of_a_capture(machine):
    machine.call("opstat", "run", "-o", "a.opstat", "scenarios", "faulting")
    assert re.fullmatch(rb"(\rReading slow: 0 MB\x1b\[K)+\r\x1b\[K", on_terminal(machine, READ))
    assert machine.call("sh", "-c", f"rm slow; {READ}").stderr == ""
    assert "touch" in (machine.folder / "table").read_text()


def test_recording(machine):
    machine.start_daemon()
    server = machine.start_server()
    record = f"opstat record --pid {server.pid} --duration 1500ms -o a.opstat"
    assert re.search(rb"\r\d s, \d+ kB\x1b\[K", on_terminal(machine, record))
    assert b"\r" not in machine.call("sh", "-c", record, encoding=None).stderr
