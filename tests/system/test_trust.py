"""What a user can see and count of other users, and of the kernel."""

import os
import shutil
from pathlib import Path

import pytest

from tests.system.harness import NOBODY, as_user, needs_root, processes_in, wait_until

BOB = NOBODY - 1


def test_users_see_and_change_only_their_own_processes(machine):
    alice, bob = as_user(NOBODY), as_user(BOB)
    machine.start_daemon(mode="sampled")
    server = machine.start_server(**alice)
    server.serve(10)
    assert machine.report(server, **alice).calls == machine.report(server).calls == {"request": 10}
    assert machine.listed(**bob) == {}
    unmarked = machine.start("sleep", 600, **alice)
    for command in (["report"], ["watch"], ["record", "-o-"], ["record", "-o-", "--last=1s"]):
        refusals = {
            machine.call("opstat", *command, "--pid", pid, status=1, **bob).stderr.replace(
                str(pid), ""
            )
            for pid in (server.pid, unmarked.pid, 2**22 + 1)
        }
        assert len(refusals) == 1 and "no process" in refusals.pop()  # as if it were not there
    watch = machine.start(
        "opstat", "watch", "--format=json", "--interval=10ms", "--mode=exact", **bob
    )
    assert processes_in(watch.stdout.readline()) == []
    assert {pid: each["mode"] for pid, each in machine.listed().items()} == {server.pid: "sampled"}


def test_those_who_view_all_change_nothing_and_lose_the_right_at_a_reload(machine):
    carol = as_user(BOB) | {"extra_groups": [4242]}
    daemon = machine.start_daemon(mode="sampled", config='access.view_all = ["@4242"]')
    server = machine.start_server(**as_user(NOBODY))
    assert machine.listed(**as_user(BOB)) == {}
    options = ("--format=json", "--interval=10ms", "--mode=exact", "--pid", server.pid)
    watch = machine.start("opstat", "watch", *options, **carol)
    (seen,) = processes_in(watch.stdout.readline())
    assert seen["mode"] == "sampled" and "Only its owner" in seen["notes"][0]
    daemon.reload("access.view_all = []")
    watch.stdout.read()
    assert watch.wait() == 1
    assert machine.listed(**carol) == {}


def test_service_counts_an_ordinary_users_run(machine):
    machine.start_daemon()
    process = machine.run("pool", **as_user(NOBODY))
    assert process.count("parallel") == (4000, 4000, 4000)
    assert machine.listed()[process["pid"]]["uid"] == NOBODY
    assert " nobody " in machine.call("opstat", "ps").stdout


def test_only_the_broker_can_open_events(machine):
    needs_root()
    daemon = machine.start_daemon()
    machine.listed()
    for thread in Path(f"/proc/{daemon.pid}/task").iterdir():
        held = int((thread / "status").read_text().split("CapPrm:")[1].split()[0], 16)
        assert held & ~(1 << 14) == 0  # CAP_IPC_LOCK


def test_anothers_thread_cannot_be_claimed(machine):
    machine.start_daemon("-e", "minor-faults")
    victim = machine.start("sleep", 600, **as_user(NOBODY))
    assert machine.attack("claim", victim.pid, **as_user(BOB)) == "((1, 2), 0)"
    assert victim.pid not in machine.listed()


def python_with_mode(machine, mode):
    copy = Path(shutil.copy("/usr/bin/python3", machine.folder / "privileged"))
    os.chown(copy, BOB, BOB)
    copy.chmod(mode)
    return copy


@pytest.mark.parametrize("mode", [0o755, 0o4755, 0o2755], ids=oct)
def test_set_uid_exec_ends_counting(machine, mode):
    alice = as_user(NOBODY)
    machine.start_daemon()
    script = (
        "import mmap, threading; m = mmap.mmap(-1, 40 << 20)\n"
        "def touch(): m[:: mmap.PAGESIZE] = bytes(len(m) // mmap.PAGESIZE)\n"
        "t = threading.Thread(target=touch); t.start(); t.join()\n"
        "print('done', flush=True); input()"
    )
    command = ("sh", "-c", 'exec "$@"', "-", python_with_mode(machine, mode), "-c", script)
    options = ("-e", "page-faults,minor-faults", "--format=json", "--report=report.json")
    run = machine.start("opstat", "run", *options, "--", *command, **alice)
    run.expect("done")
    ((pid, listed),) = machine.listed(**alice).items()
    assert listed["running"] == (mode == 0o755)
    machine.call(
        "opstat",
        "watch",
        "--count=1",
        "--interval=10ms",
        "--pid",
        pid,
        status=int(mode != 0o755),
        **alice,
    )
    run.go_on()
    run.finish()
    (process,) = processes_in((machine.folder / "report.json").read_text())
    pages = (40 << 20) // os.sysconf("SC_PAGE_SIZE")
    if mode == 0o755:
        assert process["total"]["page-faults"] > pages
    else:
        assert max(process["total"].values()) < 500  # the shell's
        assert any("set-uid" in note for note in process["notes"])


@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=oct)
def test_link_that_outlives_a_set_uid_exec_gets_no_counters(machine, mode):
    alice = as_user(NOBODY)
    machine.start_daemon("-e", "minor-faults")
    assert (
        machine.attack("keep_link", python_with_mode(machine, mode), "-c", "input()", **alice)
        == "0"
    )
    wait_until(lambda: not any(each["running"] for each in machine.listed().values()))


def test_roots_kernel_mode_counters_stay_with_the_daemon(machine):
    machine.start_daemon("-e", "minor-faults")
    assert machine.attack("claim", 0, **as_user(NOBODY)) == "((1, 1), 2)"
    watch = machine.start(
        "opstat", "watch", "--format=json", "--interval=10ms", "-e", "page-faults:k"
    )
    assert processes_in(watch.stdout.readline())
    assert machine.attack("claim", 0, **as_user(NOBODY)) == "((1, 1), 1)"  # only its ring


def test_kernel_mode_needs_root_or_the_configuration(machine):
    alice, events = as_user(NOBODY), ["-e", "page-faults,page-faults:k,page-faults:uk"]
    daemon = machine.start_daemon(config="")
    server = machine.start_server(**alice)
    for command, status in (
        (["run", *events, "true"], 125),
        (["watch", *events], 1),
        (["record", "-o-", *events], 1),
    ):
        assert (
            "access.kernel_events"
            in machine.call("opstat", *command, status=status, **alice).stderr
        )
    server.finish()

    def check(**user):
        counters = machine.run("kernel-faults", options=events, **user).ops["read"]["counters"]
        counts = {event: counter["self"] for event, counter in counters.items()}
        assert counts == {"page-faults": 20, "page-faults:k": 500, "page-faults:uk": 520}

    check()
    daemon.reload('access.kernel_events = ["nobody"]')
    check(**alice)
    table = machine.call("opstat", "run", *events, "scenarios", "kernel-faults").stderr
    assert "Kernel mode counts for page-faults:k, page-faults:uk" in " ".join(table.split())
