"""--format html, of real runs, in a real browser."""

import itertools
import math
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.browser.chromium import MIDDLE, Chromium
from tests.system.harness import SOURCE, processes_in
from tests.system.test_explain import keep_roofs

FAULTS = ("--sort", "page-faults")
# Neither the names nor the counts as text sort as the counts do.
TREE = "+encoder f100 +attention f900 - +mlp f2000 - - +head f1000 - +pause s1 -"


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    program = tmp_path_factory.mktemp("steps") / "steps"
    source = Path(__file__).with_name("steps.c")
    subprocess.run(["cc", f"-I{SOURCE}/include", "-pthread", source, "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    chromium = Chromium(tmp_path_factory.mktemp("chromium"))
    yield chromium
    chromium.close()


class Tab:
    """Shows what opstat prints, and reads it as a person would."""

    def __init__(self, chromium, machine):
        self.chromium = chromium
        self.machine = machine

    def __getattr__(self, name):
        return getattr(self.chromium, name)

    def show(self, command, *options, status=0):
        html = self.machine.call("opstat", command, "--format=html", *options, status=status).stdout
        file = self.machine.folder / f"{len(self.opened)}.html"
        file.write_text(html, encoding="utf-8")
        self.open(file)

    def show_run(self, *command, counting=(), view=()):
        """Returns the same capture's JSON."""
        self.machine.call("opstat", "run", "-o", "capture", *counting, "--", *command)
        self.show("report", "capture", *view)
        report = self.machine.call("opstat", "report", "capture", "--format=json").stdout
        return processes_in(report)[0]

    def text(self, selector="main"):
        return self.each(selector)[0]

    def column(self, heading):
        place = [text.startswith(heading) for text in self.each("th")].index(True)
        return self.each(f"tbody td:nth-child({place + 1})")

    def names(self):
        return self.column("LAYER")

    def boxes(self):
        """By name: the level, and the left edge and the width as shares of the picture's."""
        found = self.evaluate("""{
            const whole = document.querySelector(".icicle").getBoundingClientRect();
            [...document.querySelectorAll(".box")].map(it => {
                const {top, left, width, height} = it.getBoundingClientRect();
                return [it.title, Math.round((top - whole.top) / height),
                        (left - whole.left) / whole.width, width / whole.width];
            })
        }""")
        return {re.split("[:,]", title)[0]: tuple(place) for title, *place in found}

    def focused(self):
        return self.evaluate("document.activeElement.title || document.activeElement.textContent")

    def size_by(self, name):
        self.evaluate("document.querySelector('select').focus()")
        for key in ("ArrowUp", "ArrowDown"):
            for _ in self.each("option"):
                if self.each("select", "it.value") != [name]:
                    self.press(key)
        assert self.each("select", "it.value") == [name]


@pytest.fixture
def tab(chromium, machine):
    chromium.resize(1280, 800)
    yield Tab(chromium, machine)
    assert chromium.take_complaints() == []


def near(*place):
    return pytest.approx(place, abs=0.005)


def test_run_and_a_daemon_give_the_terminals_figures(machine, tab):
    machine.call("opstat", "run", "--format=html", "--report=run.html", "scenarios", "nested")
    tab.open(machine.folder / "run.html")
    assert tab.text("h1") == "opstat scenarios nested"
    assert dict(zip(tab.names(), tab.column("CALLS"), strict=True)) == {
        "inner": "10",
        "outer": "10",
    }

    machine.start_daemon()
    machine.call("scenarios", "nested")
    tab.show("report")
    lines = machine.call("opstat", "report", "--format=markdown").stdout.splitlines()
    cells = [line[2:-2].split(" | ") for line in lines if line.startswith("| ")]
    assert len(cells) > 4
    for heading, *column in zip(*cells[:3], strict=True):
        assert tab.column(heading) == column
    assert tab.each("tfoot td:first-child") == [row[0] for row in cells[3:]]


def test_a_request_would_be_refused_and_noticed(tab):
    tab.show_run("scenarios", "nested")
    assert tab.take_complaints() == []
    tab.evaluate("new Promise(done => Object.assign(new Image(), {onerror: done, src: 'a.png'}))")
    assert "Content Security Policy" in str(tab.take_complaints())


def test_columns_sort_by_value_and_the_filter_keeps_the_totals(tab, steps):
    tab.show_run(steps, *TREE.split(), view=["--sort=name"])
    by_name = ["attention", "encoder", "head", "mlp", "pause"]
    by_faults = ["mlp", "head", "attention", "encoder", "pause"]
    closing = tab.each("tfoot tr")
    assert tab.names() == by_name
    for order, heading, direction in (
        (by_faults, "FAULTS", "descending"),
        (by_faults[::-1], "FAULTS", "ascending"),
        (by_name, "LAYER", "ascending"),
    ):
        tab.click("th button", "FAULTS")
        assert tab.names() == order
        assert tab.each("th[aria-sort]", "[it.textContent, it.ariaSort]") == [[heading, direction]]
    tab.click("th button", "LAYER")
    assert tab.names() == by_name[::-1]
    tab.click("input")
    tab.type("D")
    assert tab.names() == ["head", "encoder"]
    assert tab.each("tfoot tr") == closing


def test_a_tree_sorts_among_siblings_and_a_match_keeps_its_parents(tab, steps):
    tab.show_run(steps, *TREE.split(), view=["--tree", *FAULTS])
    assert tab.names() == ["encoder", "  mlp", "  attention", "head", "pause"]
    tab.click("th button", "FAULTS")
    assert tab.names() == ["pause", "head", "encoder", "  attention", "  mlp"]
    tab.click("input")
    tab.type("mlp")
    assert tab.names() == ["encoder", "  mlp"]


def test_boxes_are_as_wide_as_their_counts(tab, steps):
    process = tab.show_run(steps, *TREE.split(), view=FAULTS)
    boxes = tab.boxes()
    assert boxes["all ops"] == near(0, 0, 1)
    assert boxes["encoder"] == near(1, 0, 3000 / 4000)
    assert boxes["head"] == near(1, 3000 / 4000, 1000 / 4000)
    assert boxes["mlp"] == near(2, 0, 2000 / 4000)
    assert boxes["attention"] == near(2, 2000 / 4000, 900 / 4000)

    tab.click(".box", "encoder")
    assert tab.boxes() == {
        "all ops": near(0, 0, 1),
        "encoder": near(1, 0, 1),
        "mlp": near(2, 0, 2000 / 3000),
        "attention": near(2, 2000 / 3000, 900 / 3000),
    }

    tab.click(".box", "all ops")
    for measure, sizes in (
        ("task-clock", {op: process.count(op, "task-clock")[1] for op in process.ops}),
        ("wall time", {op: process.ops[op]["time_ns"]["total"] for op in process.ops}),
    ):
        tab.size_by(measure)
        whole = sizes["encoder"] + sizes["head"] + sizes["pause"]
        for op in ("encoder", "head", "mlp"):
            assert tab.boxes()[op][2:] == near(sizes[op] / whole)


def test_a_box_leaves_out_the_name_of_the_op_around_it(tab, steps):
    tab.show_run(steps, "+a", "+a.b", "f200", "-", "+ab", "f100", "-", "-", view=FAULTS)
    assert tab.each(".box bdi") == ["all ops", "a", "b", "ab"]


def test_the_distribution_has_each_call_at_its_time(tab, steps):
    calls = "+uneven s1 - " * 30 + "+uneven s150 - " * 2 + "+once -"
    times = tab.show_run(steps, *calls.split()).ops["uneven"]["time_ns"]
    tab.click("tbody td", "once")
    assert (tab.text(".name"), len(tab.each(".bin")), tab.each(".mark")) == ("once", 1, [])

    tab.click("tbody td", "uneven")
    units = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
    bins = []
    for title in tab.each(".bin", "it.title"):
        count, _, _, start, start_unit, _, end, end_unit = title.split()
        bins.append((int(count), float(start) * units[start_unit], float(end) * units[end_unit]))
    assert sum(count for count, _, _ in bins) == 32
    assert sum(count for count, _, end in bins if end >= 150e6) >= 2
    for (_, start, end), ns in ((bins[0], times["min"]), (bins[-1], times["max"])):
        assert 0.99 * start <= ns <= 1.01 * end

    first, most = bins[0][1], max(bins)[0]
    span = math.log(bins[-1][2] / first)
    place = """[it.offsetLeft / it.parentNode.clientWidth,
                it.offsetHeight / it.parentNode.clientHeight]"""
    assert tab.each(".bin", place) == [
        pytest.approx([math.log(start / first) / span, count / most], abs=0.04)
        for count, start, _ in bins
    ]
    assert tab.each(".times dt") == ["min", "p50", "p90", "p99", "max"]
    assert tab.each("tr:has(.sparkline) td:first-child") == ["uneven"]


def test_the_slowest_calls_stand_above_the_ops(tab, steps):
    calls = "+first f1 - +second f1 - " * 49 + "+first s100 - +second s100 -"
    tab.show_run(steps, *calls.split(), view=["--tail=99"])
    assert [text.strip() for text in tab.each("h2")[1:3]] == ["Calls past p99", "All ops"]
    tab.click("input")
    tab.type("second")
    tails, ops = tab.each("tbody", "[...it.rows].map(row => row.textContent)")
    assert len(tails) == len(ops) == 2
    assert tails[0].startswith("secondmedian") and "off the CPU" in tails[1]


def test_a_row_of_some_calls_has_no_spread_of_all(tab):
    tab.show_run("scenarios", "iterations", view=["--by=shape", "--stage=all"])
    cells = "[it.cells[0].textContent, !!it.querySelector('.sparkline')]"
    drawn = tab.each("tbody tr:not(.inference *)", cells)
    assert sorted(drawn) == [["attention/qkv", False]] * 2 + [["load", False], ["softmax", True]]


def test_the_keyboard_reaches_everything(tab, steps):
    tab.show_run(steps, *TREE.split(), view=FAULTS)
    tab.press("Tab", "Tab")
    for key, name in (
        ("ArrowDown", "encoder"),
        ("ArrowRight", "head"),
        ("ArrowLeft", "encoder"),
        ("ArrowDown", "mlp"),
        ("Enter", "mlp"),
    ):
        tab.press(key)
        assert tab.focused().startswith(name) and tab.text(".name") == name
    assert tab.boxes()["mlp"] == near(2, 0, 1)
    tab.press("Escape")
    assert tab.boxes()["mlp"] == near(2, 0, 2000 / 3000)

    past_buttons = ["Tab"] * len(tab.each(".groupings button"))
    tab.press(*past_buttons, "Tab", "Tab", "Enter")  # and past the filter, to the first heading
    assert tab.names() == sorted(tab.names())
    tab.press(*["Tab"] * len(tab.each("th button")), "ArrowDown", "ArrowDown")
    assert tab.text(".name") == "head"


def test_an_unavailable_event_has_its_reason_and_no_zeros(tab):
    process = tab.show_run(
        "scenarios", "nested", counting=["-e", "page-faults,td-retired,l2-misses"]
    )
    missing = [event for event in process["events"] if not event["available"]]
    if not missing:
        pytest.skip("this physical PMU counts them all")
    assert tab.each("option:disabled", "[it.textContent, it.title]") == [
        [f"{event['name']} (unavailable)", event["reason"]] for event in missing
    ]
    for event in missing:
        assert event["reason"] in tab.text() and event["name"] not in tab.each("th")


def test_sampled_counts_say_so(tab):
    view = (*FAULTS, "--phase=prefill")
    tab.show_run("scenarios", "iterations", 50, counting=["--mode=sampled"], view=view)
    assert tab.text(".caveat").startswith("sampled") and "~ is sampled" in tab.text()
    assert all(cell[0] in "~<" for cell in tab.column("FAULTS"))
    assert "page-faults, ~" in tab.each(".box", "it.title")[1]
    tab.size_by("wall time")
    assert tab.text(".caveat") == ""


def test_estimated_ops_say_so(tab, steps):
    tab.show_run(steps, "~guessed", "f100", "-", view=FAULTS)
    assert (tab.text(".caveat"), tab.column("FAULTS")[0][0]) == ("estimated", "~")
    tab.size_by("wall time")
    assert tab.text(".caveat") == "estimated"
    assert [text[0] for text in tab.each(".times dd")] == ["~"] * 5


def test_a_simulation_says_so_and_has_no_times(tab):
    tab.show_run("scenarios", "twenty", 0, 2, 0, 2000, counting=["--simulate"])
    assert tab.text(".caveat") == "simulated"
    assert "wall time (unavailable)" in tab.each("option:disabled")
    assert "A simulation has no times." in tab.text(".distribution")
    assert tab.each(".sparkline, .bin, .times") == []
    assert not any(heading.startswith("WALL") for heading in tab.each("th"))


@pytest.mark.parametrize(
    "view", ["--by=type", "--by=thread", "--by=phase", "--by=symbol", "--limit=1", "--filter=none"]
)
def test_each_view_has_the_terminals_notes(machine, tab, view):
    tab.show_run("scenarios", "iterations", view=[view])
    last = machine.call("opstat", "report", "capture", view).stdout.splitlines()[-1]
    assert "".join(last.split()) in "".join(tab.text().split())


def test_no_markers_and_no_process_are_explained(machine, tab):
    tab.show_run("true")
    assert "TOTAL" in tab.text() or "No ops were marked" in tab.text()
    assert tab.each(".box") == []
    machine.start_daemon()
    tab.show("report")
    assert tab.text().startswith("No process is being counted")


def test_a_diff_has_the_verdict_and_a_bar_for_each_effect(machine, tab, steps):
    for side, script in (
        ("old", "+up f100 - +down f500 - +same f50 - +gone f9 -"),
        ("new", "+up f500 - +down f300 - +same f50 - +fresh f9 -"),
    ):
        (machine.folder / side).mkdir()
        for run in range(3):
            machine.call("opstat", "run", "-o", f"{side}/{run}", "--", steps, *script.split())
    tab.show("diff", "old", "new", "--fail-if=page-faults>+100%", status=1)
    assert "FAILED page-faults>+100%: up" in tab.text(".verdict.bad")
    assert dict(zip(tab.names(), tab.column("VERDICT"), strict=True)) == {
        "up": "more",
        "down": "fewer",
        "same": "within noise",
        "gone": "removed",
        "fresh": "added",
    }
    place = "[it.offsetLeft, it.offsetWidth, it.parentNode.offsetWidth / 2]"
    ((rise_left, rise, middle),) = tab.each(".bad .bar", place)[:1]
    ((fall_left, fall, _),) = tab.each(".good .bar", place)[:1]
    assert [rise_left, fall_left + fall, rise] == pytest.approx([middle, middle, 2 * fall], abs=3)
    tab.click("th button", "EFFECT")
    assert (tab.names()[0], tab.names()[-1]) == ("up", "down")


def test_compare_writes_a_page_too(tab):
    tab.show("compare", "--runs=2", "--fail-if=page-faults>+50%", *["scenarios faulting"] * 2)
    assert "Passed --fail-if." in tab.text(".verdict.good")
    assert sorted(tab.names()) == ["load", "touch"]


AWKWARD = {
    name: name
    for name in (
        "</script><script>console.error(1)</script>",
        "<!--<script>",
        "<img src=a.png onerror=console.error(2)>",
        "\"'&amp;{}",
        "__proto__",
        "=1+1",
        "卷积层",
        "n" * 1024,
    )
} | {
    "two\nlines": "two\\x0alines",
    "\x1b[2Jclear": "\\x1b[2Jclear",
    os.fsdecode(b"bad\xff\xc3"): "bad\\xff\\xc3",
}


def test_names_stay_text(tab, steps):
    script = [step for name in AWKWARD for step in (f"+{name}", "f100", "-")]
    tab.show_run(steps, *script, view=FAULTS)
    shown = sorted(AWKWARD.values())
    assert sorted(tab.names()) == shown
    assert sorted(tab.each(".box bdi")[1:]) == shown
    assert all(name in tab.text("h1") for name in shown)
    assert (len(tab.each("script")), tab.each("img")) == (2, [])
    tab.click("tbody td", "<img")
    assert tab.text(".name").startswith("<img src")

    side = tab.machine.folder / "<img src=a.png>"
    side.write_bytes((tab.machine.folder / "capture").read_bytes())
    tab.show("diff", side.name, "capture")
    assert sorted(tab.names()) == shown and f"Old: {side.name}" in tab.text()


@pytest.mark.parametrize("width", [360, 900, 1280])
def test_the_page_fits_its_window(tab, width):
    tab.resize(width, 700)
    tab.show_run("scenarios", "names")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert all(width / 4 < each <= width for each in tab.each(".card", "it.offsetWidth"))


def test_text_stands_out_in_light_and_dark(tab):
    def luminance(colour):
        shares = [int(part) / 255 for part in re.findall("[0-9]+", colour)]
        linear = [((share + 0.055) / 1.055) ** 2.4 for share in shares]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    tab.show_run("scenarios", "names")
    colours = "[getComputedStyle(it).color, getComputedStyle(it).backgroundColor]"
    for scheme in ("dark", "light"):
        tab.prefer(scheme)
        for pair in tab.each("body, .card, .box, tr", colours):
            text, ground = (luminance(colour) + 0.05 for colour in pair)
            assert (text / ground if scheme == "dark" else ground / text) >= 4.5


def test_5000_ops_make_few_elements_and_each_can_be_reached(tab, steps):
    names = [f"op{number:04}" for number in range(5000)]
    tab.show_run(steps, *(step for name in names for step in (f"+{name}", "f1", "-")), view=FAULTS)
    assert tab.text("[role=status]") == "5000 rows"
    assert tab.evaluate("document.querySelectorAll('*').length") < 2500

    sizes = [int(text.split()[0]) if text.endswith(" ops") else 1 for text in tab.each(".box")[1:]]
    assert sum(sizes) == 5000
    tab.click(".box", f"{max(sizes)} ops")
    assert len(tab.each(".box")) == 2 + max(sizes)

    tab.click("th button", "LAYER")
    tab.click("th button", "LAYER")
    first = tab.names()
    tab.evaluate("""new Promise(done => {
        const frame = document.querySelector(".rows .frame");
        frame.addEventListener("scroll", done);
        frame.scrollTop = frame.scrollHeight;
    })""")
    assert len(tab.names()) > len(first)
    assert tab.names() == names[::-1][: len(tab.names())]
    tab.click("input")
    tab.type("op0007")
    assert tab.names() == ["op0007"]


def test_a_click_on_the_timeline_shows_an_inference_and_tables_regroup(machine, tab):
    run = ("opstat", "run", "-o", "capture", "scenarios", "generating", 6, 600)
    machine.call(*run, stdin=subprocess.DEVNULL)
    tab.show("report", "capture")
    assert len(tab.each(".timeline button")) == 30
    assert "req-3" in tab.text(".inference") and "model.layers.7.attn" in tab.text(".inference")
    tab.click(".timeline button")
    assert "req-0" in tab.text(".inference")
    for grouping, name in (
        ("block", "model.layers.*.attn"),
        ("type", "Linear"),
        ("phase", "decode"),
    ):
        tab.click(".groupings button", grouping)
        assert name in tab.each(".groupings + .card tbody td:first-child")


# Each op states its FLOPs and bytes, and sleeps. The last two have no place on a roofline.
WORKING = (
    "+dense w4000000000,20000000 s80 - +stream w10000000,80000000 s20 - "
    "+small w30000000,10000000 s8 - +copy w0,1000000 s30 - +unstated s60 -"
)


def settle(tab):
    """A chart is drawn once its size is known."""
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def show_explained(tab, *command, gops=400, gbps=10):
    """Returns the layers of the same capture's JSON."""
    keep_roofs(tab.machine, gops=gops, gbps=gbps)
    tab.machine.call("opstat", "run", "-o", "capture", "--", *command)
    tab.show("explain", "capture")
    settle(tab)
    (process,) = processes_in(
        tab.machine.call("opstat", "explain", "capture", "--format=json").stdout
    )
    return {row["name"]: row for row in process["layers"]}


def reading_of_chart(tab):
    """From a place in the window to its FLOPs per byte and GFLOP/s, by the axes' labels."""

    def scale(axis, middle):
        ticks = tab.each(f".tick.{axis}", f"[+it.textContent, {MIDDLE}[{middle}]]")
        (low, start), *_, (high, end) = ticks
        return lambda place: low * (high / low) ** ((place - start) / (end - start))

    across, up = scale("x", 0), scale("y", 1)
    return lambda x, y: (across(x), up(y))


def roofs_in(tab):
    """By name: the figures at both ends, and whether it is dashed."""
    read = reading_of_chart(tab)
    ends = """[[it.x1, it.y1], [it.x2, it.y2]].map(([x, y]) =>
        new DOMPoint(x.baseVal.value, y.baseVal.value).matrixTransform(it.getScreenCTM()))
        .map(({x, y}) => [x, y])"""
    found = tab.each(".roof", f"[it.textContent, {ends}, getComputedStyle(it).strokeDasharray]")
    return {
        text.rsplit(" ", 2)[0]: ([read(*end) for end in both], dashes != "none")
        for text, both, dashes in found
    }


def marked(tab):
    """The names of the marked points, and of the marked rows."""
    points = tab.each(".point.marked", "it.ariaLabel.split('. ')[0]")
    return points, tab.each("tr.marked td:first-child")


def test_points_and_roofs_lie_where_the_figures_put_them(tab, steps):
    rows = show_explained(tab, steps, *WORKING.split())
    assert sorted(tab.names()) == sorted(rows) and "Ceiling: " in tab.text()
    walls = {name: row["time_ns"]["self"] for name, row in rows.items()}
    for width in (1280, 360):
        tab.resize(width, 800)
        settle(tab)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        read = reading_of_chart(tab)
        place = f"[it.ariaLabel.split('.')[0], [{MIDDLE}, it.getBoundingClientRect().width]]"
        points = dict(tab.each(".point", place))
        assert list(points) == ["stream", "small", "dense"]
        longest = max(walls[name] for name in points)
        for name, (middle, size) in points.items():
            flops, moved = rows[name]["work"]["flops"], rows[name]["work"]["bytes"]
            assert read(*middle) == pytest.approx((flops / moved, flops / walls[name]), rel=0.05)
            assert size == pytest.approx(max(26 * math.sqrt(walls[name] / longest), 7), abs=0.1)

        roofs = roofs_in(tab)
        for level, gbps in (("L1", 80), ("L2", 40), ("L3", 20), ("DRAM", 10)):
            (start, end), _ = roofs.pop(level)
            assert (start[1] / start[0], *end) == pytest.approx((gbps, 400 / gbps, 400), rel=0.05)
        (((start, end), is_dashed),) = roofs.values()
        assert (start[1], *end, is_dashed) == pytest.approx((400, 400 / 80, 400, False), rel=0.05)

    shares = [100 * walls[name] / sum(walls.values()) for name in ("copy", "unstated")]
    assert tab.text(".missing") == (
        f"The chart cannot show {sum(shares):.0f}% of the ops' time: {shares[0]:.0f}% in rows "
        f"without FLOPs; {shares[1]:.0f}% in rows without known work."
    )


def test_a_point_and_its_row_mark_each_other(tab, steps):
    name = "<img src=a.png>"
    many = [step for number in range(150) for step in (f"+op{number:03}", "s1", "-")]
    show_explained(tab, steps, *WORKING.split(), *many, f"+{name}", "w9000000,1000", "s1", "-")
    tab.point_at(".point[aria-label^=dense]")
    assert marked(tab) == (["dense"], ["dense"])
    assert tab.text(".tip").startswith("dense") and "at 200 FLOP/B" in tab.text(".tip")
    tab.click("th button", "LAYER")
    tab.click("th button", "LAYER")
    tab.point_at("tbody td", "stream")
    assert marked(tab) == (["stream"], ["stream"])
    tab.point_at("h1")
    assert marked(tab) == ([], []) and tab.each(".tip", "it.hidden") == [True]

    # Its row is filtered out, and without the filter is too far down to have an element.
    tab.click("input")
    tab.type("dense")
    tab.click(".point[aria-label^='<']")
    assert tab.focused().startswith(name) and tab.each("img") == []
    under = f"document.elementFromPoint(...{MIDDLE}).parentNode == it"
    assert tab.each("tr:focus", under) == [True]

    tab.show("explain", "capture")
    tab.point_at("h1")
    tab.press("Tab", "Tab")
    assert tab.each(".point:focus.marked") == [""]
    tab.press(*["ArrowLeft"] * 3, "ArrowRight")
    assert marked(tab)[0] == ["small"] and tab.text(".tip").startswith("small")
    tab.press("Enter")
    assert tab.each("tr:focus td:first-child") == ["small"]


def test_slower_instructions_that_ran_have_a_roof_and_labels_keep_apart(tab):
    show_explained(tab, "scenarios", "scaling", 1, 256, gops=800)
    dashed = {name: ends for name, (ends, is_dashed) in roofs_in(tab).items() if is_dashed}
    assert list(dashed) == ["scalar f32"]
    assert [gflops for _, gflops in dashed["scalar f32"]] == pytest.approx([100, 100], rel=0.05)
    letters = """[...it.textContent].map((_, index) => {
        const {x, y, width, height} = it.getExtentOfChar(index);
        const middle = new DOMPoint(x + width / 2, y + height / 2).matrixTransform(it.getCTM());
        return [middle.x, middle.y];
    })"""
    for width in (1280, 360):
        tab.resize(width, 800)
        settle(tab)
        for one, other in itertools.combinations(tab.each(".label", letters), 2):
            assert min(math.dist(*pair) for pair in itertools.product(one, other)) > 11
        written = "".join(tab.each(".label, .roofline .hint"))
        assert all(text in written for text in tab.each(".roof"))

    tab.machine.call("opstat", "run", "-o", "faster", "scenarios", "scaling", 4, 256)
    tab.show("diff", "capture", "faster")
    name, _, kernel, *_ = tab.each("main > .rows:last-child tbody td")
    assert name == "scale" and kernel.startswith("scalar f32 -> ")


def test_a_report_has_a_closed_roofline_only_with_roofs_and_work(tab, steps):
    tab.show_run(steps, *WORKING.split())
    assert tab.each(".roofline") == []
    keep_roofs(tab.machine, gops=400, gbps=10)
    tab.show("report", "capture")
    assert tab.each("details", "it.open") == [False]
    tab.click("summary")
    for grouping in ("layer", "block"):
        tab.click(".groupings button", grouping)
        settle(tab)
        tab.point_at(".point[aria-label^=stream]")
        assert marked(tab) == (["stream"], ["stream"]) and len(tab.each(".roof")) == 5

    tab.show("report", "capture", "--filter=unstated")
    assert tab.each(".roofline") == []
    tab.show("explain", "capture", "--filter=unstated")
    assert tab.text(".missing").startswith("The chart cannot show 100%")
