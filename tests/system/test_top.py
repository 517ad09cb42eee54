"""`opstat top` in a real terminal, which is tmux's."""

import os
import re
import select
import shlex
import signal
import time
import unicodedata
from functools import partial
from pathlib import Path

import pytest

from tests.system.harness import needs_root, processes_in, wait_until

SCREEN_PATIENCE = 60
COLOUR = re.compile(r"\x1b\[(\d+;)*[34][0-8][;m]")


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, machine):
        self.machine = machine
        self.socket = machine.folder / "tmux.sock"
        machine.env |= {"LC_ALL": "C.UTF-8", "PS1": "ready> "}
        machine.env.pop("NO_COLOR", None)
        # Unlike bash, it leaves the terminal's modes as a program has left them.
        self.tmux("new-session", "-d", "-x", 120, "-y", 40, "dash", "-i")
        self.until("ready>")
        self.modes_at_first = self.modes()

    def tmux(self, *words):
        return self.machine.call("tmux", "-S", self.socket, "-f", "/dev/null", "-u", *words).stdout

    def ask(self, what):
        return self.tmux("display-message", "-p", what).strip()

    def modes(self):
        screen = self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        return screen, self.machine.call("stty", "-g", "-F", self.ask("#{pane_tty}")).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.press("-l", text)

    def enter(self, line):
        self.type(line + "\n")

    def top(self, *options, before=""):
        words = shlex.join(str(option) for option in options)
        self.enter(f"{before} opstat top --interval 100ms {words}")

    def pid_of_top(self):
        shell = self.ask("#{pane_pid}")
        return int(Path(f"/proc/{shell}/stat").read_text().rpartition(")")[2].split()[5])

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def until(self, *patterns, without=None):
        """The first screen that has them all."""
        deadline = time.monotonic() + SCREEN_PATIENCE
        while True:
            screen = self.screen()
            if all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns) and not (
                without and re.search(without, screen, re.MULTILINE)
            ):
                return screen
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)

    def until_restored(self, status=None):
        self.until(r"ready> ?\n*\Z")
        assert self.modes() == self.modes_at_first
        if status is not None:
            self.enter("echo status $?")
            self.until(rf"^status {status}\nready>")


@pytest.fixture
def terminal(machine):
    terminal = Terminal(machine)
    yield terminal
    terminal.tmux("kill-server")


def start_rounds(machine, *arguments):
    program = machine.start("scenarios", "rounds", *arguments)
    program.expect("ready")
    return program


@pytest.fixture
def program(machine):
    machine.start_daemon("-e", "task-clock,page-faults,cache-misses")
    return start_rounds(machine)


def let_rounds_pass(machine, program):
    def rounds():
        return machine.report(program).calls.get("most", 0)

    enough = rounds() + 20
    wait_until(lambda: rounds() >= enough)


def has_bytes(path):
    return path.exists() and path.stat().st_size > 0


def in_order(*starts):
    return "^" + ".*\n".join(starts)


def cells_in(text):
    return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in text)


def test_ranks_by_misses_or_says_by_what(machine, program, terminal):
    has_pmu = machine.report(program).event("cache-misses")["available"]
    terminal.top()
    terminal.until(rf"▸ scenarios .*{program.pid} ", r"inferences/s", r"^churn .*% .*[▁-█]{3}$")
    if has_pmu:
        terminal.until(r"▼\S*MISS")
        return
    terminal.until(
        in_order("LAYER.*▼CPU ms/s", "churn"),
        "Ranked by CPU time: no count of cache misses",
        "1 event unavailable",
        without="MISS",
    )
    terminal.press("n")
    terminal.until("^Notes", "cache-misses")


def test_sorting_filtering_and_grouping(program, terminal):
    terminal.top("--sort", "page-faults")
    terminal.until(
        in_order("LAYER.*▼FAULTS/s", r"most .* (59|60)\.\d%", r"注意力层 .* (29|30)\.\d%")
    )
    terminal.press("s")
    terminal.until(in_order("LAYER.*▼CPU ms/s", "churn"))
    terminal.press("S", "g", "g")
    terminal.until("^By type", in_order("OP .*▼FAULTS/s", r"Gather .* (89|90)\.\d%"))
    terminal.press("g", "g", "g")
    terminal.until("^By thread", rf"^{program.pid} scenarios")
    terminal.press("g", "g")
    terminal.type("/注意q")
    terminal.until("^Filter: 注意q", "No op passes the filter")
    terminal.press("BSpace", "Enter")
    terminal.until("filter 注意", in_order("LAYER", r"注意力层 .* (29|30)\.\d%", r"\(3 more\)"))
    terminal.press("Escape")
    terminal.until("^most", "^churn", without="filter 注意")
    terminal.press("?")
    terminal.until("Keys and columns")


def test_a_pause_holds_the_screen(machine, program, terminal):
    terminal.top()
    terminal.until("^churn")
    terminal.press("p")
    paused = terminal.until("PAUSED", "p Resume")
    other = start_rounds(machine)
    let_rounds_pass(machine, other)
    assert terminal.screen() == paused
    terminal.press("p")
    terminal.until("2 processes", rf"▸ scenarios .*{program.pid} ", without="PAUSED")
    terminal.press("Tab")
    terminal.until(rf"▸ scenarios .*{other.pid} ")


def test_enter_opens_an_op(program, terminal):
    terminal.top("--sort", "cpu")
    terminal.until("^churn")
    terminal.type("/churn\n")
    terminal.until(in_order("LAYER", "churn", r"\(3 more\)"))
    terminal.press("Enter")
    terminal.until(
        in_order("Shapes", "INPUT", r"f32\[8,512\]"),
        in_order("Threads", "THREAD", f"{program.pid} scenarios"),
        in_order("Hot symbols", "", r".*churn_numbers.*[~<]\d"),
    )
    terminal.press("Escape")
    terminal.until("^By layer", without="Hot symbols")


def test_recording(machine, program, terminal):
    terminal.top()
    terminal.until("^churn")
    for number, last_key in ((1, "r"), (2, "q")):
        name = f"top-{program.pid}-{number}.opstat"
        terminal.press("r")
        terminal.until(f"REC {name}")
        wait_until(partial(has_bytes, machine.folder / name))
        let_rounds_pass(machine, program)
        terminal.press(last_key)
        terminal.until(f"Wrote {name}")
        (process,) = processes_in(machine.call("opstat", "report", "--format=json", name).stdout)
        assert process.count("most")[0] == 60 * process.calls["most"] > 0
    terminal.until_restored(0)


def test_resizing_and_wide_characters(program, terminal):
    terminal.top()
    for width, height in ((80, 24), (20, 5), (200, 50), (40, 14), (80, 24)):
        terminal.resize(width, height)
        if width < 40:
            terminal.until("needs 40x10")
            continue
        screen = terminal.until(
            rf"\A(?=opstat top).{{{width - 8}}}\d\d:\d\d:\d\d\n(.*\n){{{height - 2}}}\? Help",
            r"^most .*\d%",
            r"^注意力层 .*\d%",
        )
        before_shares = re.findall(r"^((?:most|注意力层|TOTAL) .*\d)%( |$)", screen, re.MULTILINE)
        assert len({cells_in(start) for start, _ in before_shares}) == 1, screen
    terminal.until("CALLS/s.*CPU ms/s.*SHARE +TREND")


def test_control_characters_stay_text(program, terminal):
    title = terminal.ask("#{pane_title}")
    terminal.top("--filter", "owned")
    terminal.until(r"^\S+\]2;owned\S+\[2J\S+%s +Evil\S+\[31m")
    terminal.press("Enter")
    terminal.until(r"^\S+\]2;owned", "^Threads")
    assert terminal.ask("#{pane_title}") == title


@pytest.mark.parametrize(
    ("setting", "has_colour", "is_ascii"),
    [("NO_COLOR=", True, False), ("NO_COLOR=1", False, False), ("LC_ALL=C", True, True)],
)
def test_colour_and_locale(program, terminal, setting, has_colour, is_ascii):
    terminal.top(before=setting)
    assert terminal.until("^churn").isascii() == is_ascii
    assert bool(COLOUR.search(terminal.screen("-e"))) == has_colour


def test_sampled_counts_are_marked(machine, terminal):
    machine.start_daemon(mode="sampled")
    start_rounds(machine)
    terminal.top("--sort", "page-faults")
    terminal.until(r" sampled ", r"^most .* ~\d\S* .*~[\d.]+%", "~ is sampled")


def test_a_process_that_ends(machine, program, terminal):
    terminal.top()
    terminal.until("^churn")
    program.finish()
    terminal.until(f"Process {program.pid} has ended", rf"{program.pid} .* ended ")
    terminal.press("r")
    terminal.until("Only a running process can be recorded")
    following = start_rounds(machine)
    terminal.until(rf"▸ scenarios .*{following.pid} ", "^churn", without="has ended")

    terminal.press("q")
    terminal.until_restored(0)
    terminal.top("--pid", following.pid)
    terminal.until("^churn")
    following.kill()
    terminal.until(f"Process {following.pid} has ended")


def test_a_daemon_that_comes_late_and_restarts(machine, terminal):
    needs_root()
    # Under another uid, it finds none of this user's private daemons.
    terminal.top(before="unshare --map-user=54321")
    terminal.until("Waiting for a daemon")
    daemon = machine.start_daemon()
    terminal.until("No process is being counted")
    start_rounds(machine)
    chosen = start_rounds(machine)
    terminal.until("2 processes", "^churn")
    if not re.search(rf"▸ scenarios .*{chosen.pid} ", terminal.screen()):
        terminal.press("Tab")
    terminal.type("/most\n\n")
    terminal.until("^Threads", f"^{chosen.pid} scenarios")
    daemon.kill()
    terminal.until("STALE", "Waiting for a daemon")
    machine.start_daemon()
    terminal.until(
        "2 processes",
        rf"▸ scenarios .*{chosen.pid} .* exact ",
        f"^{chosen.pid} scenarios",
        without="STALE|gone",
    )


def test_a_daemon_that_hangs(machine, program, terminal):
    terminal.top()
    terminal.until("^churn")
    with machine.daemons[0].frozen():
        terminal.until("STALE", "report is late")
    terminal.until("^churn", without="STALE")
    with machine.daemons[0].frozen():
        terminal.press("Enter", "q")
        terminal.until_restored(0)


def test_every_way_out_restores_the_terminal(program, terminal):
    for way, status in (("q", 0), ("C-c", 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129)):
        terminal.top()
        terminal.until("q Quit")
        assert terminal.modes() != terminal.modes_at_first
        if isinstance(way, str):
            terminal.press(way)
        else:
            os.kill(terminal.pid_of_top(), way)
        terminal.until_restored(status)
    terminal.top("--count", 2)
    terminal.until(r"--count 2\nready>")
    terminal.until_restored(0)
    terminal.top("--sort", "nonsense")
    terminal.until("^opstat: .*nonsense")
    terminal.until_restored(2)


def test_suspending(program, terminal):
    terminal.top()
    terminal.until("^churn")
    for _ in range(2):
        terminal.press("C-z")
        terminal.until_restored()
        terminal.enter("fg")
        terminal.until("^churn", "q Quit")
    terminal.press("q")
    terminal.until_restored(0)


def test_it_ends_with_its_terminal(program, terminal):
    terminal.top()
    terminal.until("^churn")
    top = os.pidfd_open(terminal.pid_of_top())
    terminal.tmux("respawn-pane", "-k", "cat")
    assert select.select([top], [], [], SCREEN_PATIENCE)[0]
    os.close(top)


def test_five_thousand_ops(machine, terminal):
    machine.start_daemon()
    start_rounds(machine, 5000)
    terminal.top("--sort", "name", "--filter", "idle", "--by", "layer")
    terminal.until(" 1 of 5000$", in_order("LAYER▼", r"idle\.10000 "))
    terminal.press("End")
    terminal.until("5000 of 5000$", r"^idle\.14999 ")
    terminal.type("/.12345\n")
    terminal.until(" 1 of 1$", r"^idle\.12345 ")


def test_piped_it_prints_plain_tables(machine, program):
    let_rounds_pass(machine, program)
    text = machine.call("opstat", "top", "--interval=100ms", "--count=3").stdout
    assert text.count(f"scenarios {program.pid}") == 3
    assert "\x1b" not in text
    assert re.search("^TOTAL ", text, re.MULTILINE)


@pytest.mark.parametrize("later", [False, True], ids=["from the start", "later"])
def test_among_many_processes_the_chosen_one_has_all_its_rows(machine, terminal, later):
    machine.start_daemon("-e", "task-clock,page-faults")
    if later:
        terminal.top()
        terminal.until("No process")
    for _ in range(6):
        machine.start("scenarios", "fleet", 2, 3, 2).expect("started")
    if not later:
        terminal.top()
    terminal.until("6 processes", "^LAYER")
    terminal.press("Tab", "g", "g", "g", "g")
    terminal.until(r"f32\[")


def test_phases_and_blocks(machine, terminal):
    machine.start_daemon()
    server = machine.start(
        "bash", "-c", "exec scenarios chatting >/dev/null < <(while echo; do sleep 0.02; done)"
    )
    terminal.top()
    terminal.until(r"scenarios chatting", r"decode \S+ tokens/s", r"^model.layers.\*.attn ")
    terminal.press("P")
    terminal.until("phase decode", r"^model.layers.\*.attn ", without="^sample ")
    server.kill()
