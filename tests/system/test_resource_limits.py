"""Programs, and the daemon, under the limits that `ulimit` sets."""

import pytest

from tests.system.harness import NOBODY, as_user, needs_root, wait_until

LOCKING = ("prlimit", "--memlock=8388608")


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_program_can_lock_its_memory(machine, when):
    machine.call(*LOCKING, "small", when, **as_user(NOBODY))
    machine.start_daemon()
    program = machine.start(*LOCKING, "small", when, **as_user(NOBODY))
    program.finish()
    assert machine.report(program).calls == {"first": 1, "last": 1}


def test_no_file_may_grow(machine):
    machine.call("prlimit", "--fsize=0", "small")
    (process,) = machine.run_all("prlimit", "--fsize=0", "small")
    assert process.calls == {"first": 1, "last": 1}


def test_a_small_catalog_grows(machine):
    (process,) = machine.run_all("prlimit", "--as=50000000", "small", "-", 10_000)
    assert (len(process.calls), set(process.calls.values())) == (10_002, {1})


def test_with_no_room_for_a_ring_the_report_names_the_cause(machine):
    (process,) = machine.run_all("prlimit", "--as=5000000", "small", options=["--adapter=none"])
    # If the clock's second changes between its calls, it tries again, and a pooled ring fits.
    assert (process.calls, process["lost_calls"]) in [({}, 2), ({"last": 1}, 1)]
    assert any("ulimit -v" in note for note in process["notes"])


def test_a_worker_that_drops_root_reaches_the_private_daemon(machine):
    needs_root()
    closed = machine.folder / "closed"
    closed.mkdir(mode=0o700)
    machine.env["XDG_RUNTIME_DIR"] = str(closed)
    processes = machine.run_all("small", "user", options=["--private"])
    assert [process.calls for process in processes] == [{}, {"first": 1, "last": 1}]


@pytest.mark.bulk
def test_a_daemon_with_few_addresses_refuses_the_programs_that_do_not_fit(machine):
    machine.start_daemon(before=["prlimit", "--as=1500000000"])
    servers = [machine.start_server() for _ in range(25)]
    for server in servers:
        server.serve(1)
    counted = [pid for pid, each in machine.listed().items() if each["calls"]]
    assert 3 <= len(counted) < 25
    last = wait_until(lambda: machine.report(servers[-1]))
    assert any("ulimit -v" in note for note in last["notes"])
