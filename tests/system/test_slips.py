"""What a new user types by mistake gets its remedy."""

import shutil
import sys

import pytest

from tests.python.in_place import give_package
from tests.system.test_explain import HIGH, keep_roofs


@pytest.mark.parametrize(
    ("words", "option"),
    [("help", "--help"), ("help run", "run --help"), ("version", "--version")],
)
def test_words_for_options(machine, words, option):
    expected = machine.call("opstat", *option.split()).stdout
    assert expected and machine.call("opstat", *words.split()).stdout == expected


@pytest.mark.parametrize(
    ("words", "status", "remedy"),
    [
        (("explian", "--", "true"), 2, "no command 'explian'. Did you mean 'explain'?"),
        (("python", "infer.py"), 2, "no command 'python'.\nTo count a program, use `opstat run"),
        (("--", "true"), 2, "`opstat run -- COMMAND`"),
        (("record", "-o", "a.opstat", "--", "true"), 2, "`opstat run -o FILE -- COMMAND`"),
        (("run", "infer.py"), 127, "`-- python infer.py`"),
        (("run", "./infer.py"), 126, "`-- python ./infer.py`"),
        (("explain", "infer.py"), 1, "opstat explain -- python infer.py"),
        (("run", "mine"), 127, "`-- ./mine`"),
        (("run", "python infer.py --size=2"), 127, "without quotes"),
        (("run", "THREADS=2", "true"), 127, "`-- env`"),
        (("run", "--report", "a.html", "true"), 0, "add `--format html`"),
        (("run", "-o", "a.json", "true"), 0, "a.json is a capture"),
    ],
)
def test_a_slip_gets_its_remedy(machine, words, status, remedy):
    (machine.folder / "infer.py").write_text("")
    shutil.copy("/bin/true", machine.folder / "mine")
    assert remedy in machine.call("opstat", *words, status=status).stderr


def test_what_is_no_slip_gets_no_hint(machine):
    assert machine.call("opstat", "run", "--format=html", "--report=a.html", "true").stderr == ""
    assert machine.call("opstat", "run", "no-such-command", status=127).stderr.count("\n") == 1


def test_explain_says_that_there_are_no_ops(machine):
    keep_roofs(machine, HIGH, HIGH)
    assert "No ops were marked" in machine.call("opstat", "explain", "--", "true").stderr


ONCE = """import opstat, sys, time
def call(name, seconds):
    with opstat.op(name).work(1000, 1000): time.sleep(seconds)
call("filling", 0.05)
for _ in range(int(sys.argv[1])):
    with opstat.iteration(): call("layer", 0.05)
if sys.argv[2:]: call("later", 0.5)"""


@pytest.mark.parametrize("command", ["run", "explain"])
def test_the_load_does_not_hide_a_single_inference(machine, command):
    keep_roofs(machine, HIGH, HIGH)
    give_package(machine)

    def table(*arguments, options=()):
        done = machine.call(
            "opstat", command, *options, "--", sys.executable, "-c", ONCE, *arguments
        )
        return " ".join(done.stderr.split())

    once = table(1)
    assert " layer " in once and "filling" not in once and "so this is a first inference" in once
    assert ("a cold inference gets no other" if command == "explain" else "Left out: load") in once
    assert "filling" in table(1, options=["--stage=all"]) and "No steady" not in table(2)
    assert "so this is a first inference" in table(1, options=["--format=html"])
    busy_afterwards = table(1, "later")
    assert " later " in busy_afterwards and "these figures sum all calls" in busy_afterwards


def test_a_single_inference_without_work_is_told_how_to_state_it(machine):
    keep_roofs(machine, HIGH, HIGH)
    give_package(machine)
    script = ONCE.replace(".work(1000, 1000)", "")
    done = machine.call("opstat", "explain", "--", sys.executable, "-c", script, 1)
    assert "No op states its work" in done.stderr
