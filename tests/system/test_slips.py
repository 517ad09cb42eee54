"""What a new user types by mistake gets its remedy."""

import shutil

import pytest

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


@pytest.mark.parametrize("command", ["run", "explain"])
def test_a_single_inference_is_told_to_include_the_load(machine, command):
    keep_roofs(machine, HIGH, HIGH)

    def is_told(inferences, *options):
        done = machine.call("opstat", command, *options, "--", "bounded", "tiny", inferences)
        return "No model ran twice" in done.stderr

    assert is_told(1) and not is_told(2) and not is_told(1, "--stage=first")
