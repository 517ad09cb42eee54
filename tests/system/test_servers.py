"""Pre-fork workers, threads that come and go, and threads that have nothing to do with the ops."""

import csv
import re

from tests.system.harness import processes_in, wait_until


def test_a_masters_table_sums_its_workers(machine):
    machine.start_daemon()
    master = machine.start("scenarios", "pre-fork")
    workers = sorted(int(master.expect("served")[1]) for _ in range(3))

    def report(pids, *options):
        return machine.call("opstat", "report", "--pid", pids, *options).stdout

    table = wait_until(lambda: "mean of 30" in (text := report(master.pid)) and text)
    assert re.search(r"^op +1 .* 200$", table, re.M), table
    assert "+".join(map(str, workers)) in table
    each = {one["pid"]: one for one in processes_in(report(master.pid, "--format=json"))}
    faults = {pid: one.stage("steady")["total"]["page-faults"] for pid, one in each.items()}
    assert sorted(faults) == workers and sorted(faults.values()) == [1000, 2000, 3000]
    two = [pid for pid in workers if faults[pid] > 1000]
    for pids in (f"{two[0]},{two[1]}", f"{two[0]} {two[1]}\n"):
        assert re.search(r"^op +1 .* 250$", report(pids), re.M)
    rows = csv.DictReader(report(master.pid, "--format=csv").splitlines())
    assert sorted(int(row["pid"]) for row in rows if row["name"] == "op") == workers


def test_ps_tells_one_command_from_another(machine):
    machine.start_daemon()
    for requests in (1, 2):
        machine.start("scenarios", "generating", requests).expect("done")
    table = machine.call("opstat", "ps").stdout
    assert "scenarios generating 1" in table and "scenarios generating 2" in table


def test_workers_made_for_each_call_count_as_those_that_live_at_once(machine):
    process = machine.run("fresh-workers", options=["-o", "capture"])
    assert process.ops["op"]["parallel"]["threads"] in (2, 3)
    title = machine.call("opstat", "report", "capture").stdout.splitlines()[0]
    assert re.search(r" [23] threads at a time ", title)


def test_a_bystander_gets_a_note_unless_the_pool_is_known(machine):
    followed = machine.run("unrelated-thread", 0)
    assert followed.count("op")[2] > 0
    assert "busy-between-ops" in [caveat["kind"] for caveat in followed["caveats"]]
    known = machine.run("unrelated-thread", 1)
    assert known.count("op")[2] == known.count("op", "task-clock")[2] == 0
    assert known["caveats"] == []
    assert machine.run("unrelated-thread", 2).count("op")[2] > 0
