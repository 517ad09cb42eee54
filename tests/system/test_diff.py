"""`opstat diff` and `opstat compare`, on known counts: faults and simulated instructions."""

import csv
import io
import json
import os
import pty
import signal

import pytest

from tests.system.harness import wait_until


def capture(machine, name, scenario, *options):
    (machine.folder / name).parent.mkdir(exist_ok=True)
    machine.call("opstat", "run", "-o", name, *options, "scenarios", *scenario.split())
    return name


def judged(machine, *command, status=0):
    found = json.loads(machine.call("opstat", *command, "--format=json", status=status).stdout)
    return found, {op["name"]: op["metrics"] for op in found["ops"]}


def test_one_run_a_side_is_judged_per_call_with_a_warning(machine):
    old = capture(machine, "old", "faulting 10 100")
    longer = capture(machine, "longer", "faulting 30 100")
    worse = capture(machine, "worse", "faulting 5 110")
    rule = ("--fail-if", "page-faults>+5%")
    found, ops = judged(machine, "diff", old, longer, *rule)
    assert "noise is unknown" in found["warnings"][0]
    assert ops["touch"]["page-faults"]["change"] == 0
    assert found["all_ops"]["metrics"]["page-faults"]["new"] == 2000
    assert found["total"]["metrics"]["page-faults"]["new"] > 4000
    machine.call("opstat", "diff", old, longer, "--fail-if", "TOTAL page-faults>50%", status=1)
    failed = machine.call("opstat", "diff", old, worse, *rule, status=1)
    for text in (failed.stdout, failed.stderr):
        assert "FAILED page-faults>+5%: touch, +10.0% (100 to 110)." in text
    for other, status in (
        (" Page-Faults > 9 ", 1),
        ("faults>+5%", 1),
        ("faults:u>+10.1%", 0),
        ("page-faults>+10", 1),  # by all ops together
        ("page-faults>+100", 0),
        ("page-faults>+10.1%", 0),
        ("total page-faults>+1%", 0),
        ("page-faults<-5%", 0),
    ):
        machine.call("opstat", "diff", old, worse, "--fail-if", other, status=status)
    machine.call("opstat", "diff", worse, old, "--fail-if=page-faults<-5%", status=1)
    machine.call("opstat", "diff", old, worse, *rule, "--op=load")


def test_folders_give_verdicts_per_inference_with_added_and_removed_ops(machine):
    for run in range(2):
        capture(machine, f"old/{run}", "twenty 0 3 0 200")
        capture(machine, f"new/{run}", "twenty 0 5 1 200")
    found, ops = judged(machine, "diff", "old", "new", "--per=iteration")
    verdicts = {name: metrics["page-faults"]["verdict"] for name, metrics in ops.items()}
    assert verdicts == {"op0": "removed", "op20": "added"} | {
        f"op{number}": "within-noise" for number in range(1, 20)
    }
    assert (found["in_turn"], found["warnings"]) == (True, [])


def test_unlike_runs_never_pass_silently(machine):
    exact = capture(machine, "exact", "faulting")
    rule = ("--fail-if", "page-faults>+1000%")
    for name, scenario, options, cause in (
        ("sampled", "faulting", ["--mode=sampled"], "modes differ"),
        ("thread", "faulting", ["--scope=thread"], "scopes differ"),
        ("other", "nested", [], "no op in common"),
    ):
        capture(machine, name, scenario, *options)
        assert cause in machine.call("opstat", "diff", exact, name).stdout
        assert cause in machine.call("opstat", "diff", exact, name, *rule, status=2).stderr
        machine.call("opstat", "diff", exact, name, *rule, "--force")

    fewer = capture(machine, "fewer", "faulting", "-e", "task-clock")
    assert "page-faults is left out" in machine.call("opstat", "diff", exact, fewer).stdout
    assert (
        "new side lacks it" in machine.call("opstat", "diff", exact, fewer, *rule, status=2).stderr
    )
    (machine.folder / "cut").write_bytes((machine.folder / exact).read_bytes()[:-1])
    assert "cut off" in machine.call("opstat", "diff", exact, "cut", *rule, status=2).stdout
    simulated = capture(machine, "simulated", "faulting", "--simulate")
    assert "simulated" in machine.call("opstat", "diff", exact, simulated, status=2).stderr
    smaller = capture(machine, "smaller", "faulting", "--simulate", "--cache=ll=256K")
    command = ("opstat", "diff", simulated, smaller, "--fail-if=cache-misses>+5%")
    assert "in one run and" in machine.call(*command, status=2).stderr


def test_a_failed_command_and_a_process_that_is_left_out_are_named(machine):
    script = "scenarios twenty 0 3 0 200; scenarios faulting; exit $0"
    for status in (0, 3):
        machine.call("opstat", "run", "-o", status, "sh", "-c", script, status, status=status)
    text = machine.call("opstat", "diff", 0, 3, "--fail-if=page-faults>+999", status=2).stdout
    assert "no failure against exit status 3" in text and "is left out: scenarios" in text


def test_what_chance_could_have_done_is_named_but_fails_nothing(machine):
    for side, runs in (("old", (100, 110)), ("new", (100, 300))):
        for pages in runs:
            capture(machine, f"{side}/{pages}", f"faulting 10 {pages}")
    rule = "--fail-if=page-faults>+5%"
    text = machine.call("opstat", "diff", "old", "new", rule).stdout
    assert "perhaps by chance: touch" in text and "Inconclusive" in text
    for side in ("old", "new"):
        capture(machine, f"rare-{side}/1", "faulting 0")
        capture(machine, f"rare-{side}/2", f"faulting 1 {10 if side == 'old' else 20}")
    assert "too rare" in machine.call("opstat", "diff", "rare-old", "rare-new", rule).stdout


@pytest.mark.parametrize(
    "option, cause",
    [
        ("--fail-if=page-faults", "a shell needs the quotes"),
        ("--fail-if=page-faults>lots", "is not a rule"),
        ("--fail-if=page-faults>-2%", "is not a rule"),
        ("--fail-if=fualts>2%", "was not counted; these runs have wall"),
        ("--metric=gflops", "needs ops that state their work"),
        ("--per=iteration", "needs runs that mark"),
        ("--per=inference", "needs runs that mark"),
        ("--stage=first", "has no stage"),
        ("--op=typo", "no op passes"),
    ],
)
def test_bad_options_name_their_cause(machine, option, cause):
    path = capture(machine, "c", "faulting")
    assert cause in machine.call("opstat", "diff", path, path, option, status=2).stderr


def test_a_metric_of_stated_work_is_compared(machine):
    """The steady inferences state 200, 300 and 400 FLOPs and 8 bytes; `short` lacks the last."""
    whole = capture(machine, "whole", "layers")
    short = capture(machine, "short", "layers", "--iterations=3")
    rule = "--fail-if=flops_per_byte<-10%"
    found, _ = judged(machine, "diff", whole, short, rule, status=1)
    assert {failure["name"] for failure in found["failures"]} == {"block.a", "block.b"}
    change = found["ops"][0]["metrics"]["flops_per_byte"]
    assert (found["metric"], change["old"], change["new"]) == ("flops_per_byte", 37.5, 31.25)
    machine.call("opstat", "diff", short, whole, rule)
    assert "OLD GFLOP/s" in machine.call("opstat", "diff", whole, short, "--metric=gflops").stdout


def test_names_stay_text(machine):
    path = capture(machine, "c", "names")
    assert "=1+1" in judged(machine, "diff", path, path)[1]
    text = machine.call("opstat", "diff", path, path, "--format=csv").stdout
    assert {"a,b", "'=1+1", "two\nlines"} <= {
        row["name"] for row in csv.DictReader(io.StringIO(text))
    }
    for command in (("diff", path, path), ("report", path)):
        assert all(map(str.isprintable, machine.call("opstat", *command).stdout.split("\n")))
        lines = machine.call("opstat", *command, "--format=markdown").stdout.split("\n")
        rows = [line for line in lines if line.startswith("|")]
        assert all(map(str.isprintable, lines)) and "<" not in "".join(lines)
        assert len(rows) > 11 and len({row.count("|") for row in rows}) == 1
        assert any(row.startswith("| &lt;/script&gt; |") for row in rows)


def test_compare_runs_in_turn_and_keeps_captures_that_agree(machine):
    sides = [f"echo {n} >>order; scenarios faulting 10 {n}" for n in (100, 120)]
    options = ("--fail-if=minor-faults>+5%", "--format=json")
    done = machine.call("opstat", "compare", "--runs=3", "-o", "kept", *options, *sides, status=1)
    assert (machine.folder / "order").read_text() == "100\n120\n120\n100\n100\n120\n"
    found = json.loads(done.stdout)
    assert [(op["name"], op["metrics"]["minor-faults"]["verdict"]) for op in found["ops"]] == [
        ("touch", "more"),
        ("load", "within-noise"),
    ]
    assert "\r" not in done.stderr
    assert (
        machine.call("opstat", "diff", "kept/old", "kept/new", *options, status=1).stdout
        == done.stdout
    )
    assert (
        "has files already"
        in machine.call("opstat", "compare", "-o", "kept", *sides, status=2).stderr
    )


def test_compare_counts_an_event_once_whatever_its_name(machine):
    sides = [f"scenarios faulting 10 {pages}" for pages in (100, 120)]
    found, ops = judged(machine, "compare", "--runs=2", "--fail-if=faults>+5%", *sides, status=1)
    assert found["metric"] == "page-faults" and "faults" not in ops["touch"]


def test_compare_leaves_out_the_warm_up(machine):
    sides = ("scenarios numbered 6", "scenarios numbered 8")
    for bounds, means in (([], (4, 5)), (["--warmup=2", "--iterations=3"], (4, 4))):
        _, ops = judged(machine, "compare", "--runs=2", *bounds, *sides)
        assert list(ops) == ["numbered"]
        assert tuple(ops["numbered"]["page-faults"][side] for side in ("old", "new")) == means


@pytest.mark.bulk
def test_simulation_is_a_gate_without_a_pmu(machine):
    sides = [f"scenarios twenty {percent} 3 0 20000" for percent in (0, 3)]
    gate = ("compare", "--simulate", "--runs=2", "--fail-if=instructions>+2%")
    found, ops = judged(machine, *gate, *sides, status=1)
    assert [failure["name"] for failure in found["failures"]] == ["op7"]
    assert ops["op7"]["instructions"]["new"] - ops["op7"]["instructions"]["old"] == 600
    assert "wall" in found["unavailable"]


@pytest.mark.parametrize(
    "command, cause",
    [
        ("echo its reason >&2; exit 3", "exit status 3. Its output ends:\nits reason"),
        ("kill -SEGV $$", "ended with SIGSEGV"),
        ("no-such-command", "not found"),
    ],
)
def test_compare_says_why_a_command_failed(machine, command, cause):
    done = machine.call("opstat", "compare", "scenarios faulting", command, status=2)
    assert "the new command failed" in done.stderr and cause in done.stderr


def test_compare_drops_the_round_that_is_interrupted(machine):
    side = "echo >>runs; scenarios faulting; [ $(wc -l <runs) = 4 ] && kill -INT $(cat pid); true"
    script = 'echo $$ >pid; exec opstat compare -o kept --format=json "$0" "$0"'
    found = json.loads(machine.call("sh", "-c", script, side, status=130).stdout)
    assert (found["old_runs"], found["new_runs"]) == (1, 1)
    assert [path.name for path in machine.folder.glob("kept/*/*")] == ["001.opstat"] * 2


def test_compare_shows_progress_on_a_terminal_and_stops_early(machine):
    outer, inner = pty.openpty()
    sides = ["scenarios faulting"] * 2
    compare = machine.start(
        "opstat", "compare", "--runs=999", *sides, stderr=inner, start_new_session=True
    )
    os.close(inner)  # so that reading ends if the command does
    wait_until(lambda: b"Round 3 of 999" in os.read(outer, 4096))
    os.killpg(compare.pid, signal.SIGINT)
    assert "runs each, in turn" in compare.stdout.read()
    assert compare.wait() == 130
