"""The table and CSV of real runs, and names that try to be more than text."""

import csv
import io
import unicodedata

import pytest

VIEWS = ["--by=op", "--by=type", "--by=shape", "--by=thread", "--by=phase", "--tree"]


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


def printed(machine, scenario, *options):
    command = ["opstat", "run", "--report=-", "-e", "task-clock,page-faults", *options]
    return machine.call(*command, "scenarios", scenario).stdout


def csv_rows(machine, scenario, *options):
    return list(csv.DictReader(io.StringIO(printed(machine, scenario, "--format=csv", *options))))


def test_table_shows_the_steady_inferences_per_inference(machine):
    text = printed(machine, "iterations", "--sort=page-faults", "--phase=decode")
    title, _, phase, heading, *lines = text.splitlines()
    assert title.endswith("1 thread   exact")
    assert phase.startswith("decode ") and phase.endswith(" an inference, mean of 5")
    assert (
        " ".join(heading.replace("us", "ms").split())
        == "LAYER OP INPUT CALLS WALL ms CPU ms CPU% GB/s FAULTS"
    )
    rows = [line.split() for line in lines]
    assert rows[0][:3] + rows[0][-1:] == ["softmax", "touch", "3", "6"]
    assert rows[1][:4] + rows[1][-1:] == ["attention/qkv", "MatMul", "1x64", "3", "0"]
    assert (rows[2][0], rows[2][-1]) == ("(between", "1")
    assert (rows[3][0], rows[3][-1]) == ("TOTAL", "7")
    assert "Left out: first inference " in text


def test_limit_and_filter_keep_the_table_whole(machine):
    for option in ("--limit=1", "--filter=TOUCH", "--filter=so*ax"):
        text = printed(machine, "iterations", "--sort=page-faults", "--phase=decode", option)
        assert [(line.split()[0], line.split()[-1]) for line in text.splitlines()[4:8]] == [
            ("softmax", "6"),
            ("(1", "0"),
            ("(between", "1"),
            ("TOTAL", "7"),
        ]


def test_tree_includes_what_is_nested(machine):
    lines = printed(machine, "nested", "--tree").splitlines()
    assert lines[2].startswith("outer ") and lines[2].endswith(" 4000")
    assert lines[3].startswith("  inner ") and lines[3].endswith(" 2500")


def test_table_says_why_it_is_not_sorted_by_cache_misses(machine):
    options = ("-e", "task-clock,cache-misses", "--sort=cache-misses")
    text = machine.call("opstat", "run", *options, "scenarios", "nested").stderr
    told = "Sorted by CPU time, because there is no count of cache-misses." in text
    assert told == ("Unavailable: cache-misses" in text)


def test_csv_has_exact_sums_and_no_made_up_zero(machine):
    rows = {row["name"]: row for row in csv_rows(machine, "nested", "-e", "context-switches")}
    assert (rows["outer"]["page-faults"], rows["outer"]["page-faults:total"]) == ("1500", "4000")
    assert {row["context-switches"] for row in rows.values()} == {""}
    assert list(rows)[2:] == ["(between ops)", "(unattributed)"]
    first = csv_rows(machine, "iterations", "--stage=first", "--by=shape", "--sort=page-faults")[0]
    assert (first["shape"], first["page-faults"], first["iterations"]) == ("f32[8,64]", "200", "1")


def test_rates_follow_from_the_stated_work(machine):
    """Each linear layer states 100, 200, 300 and 400 FLOPs, and 8 bytes a call, in two kernels."""
    process = machine.run("layers")
    for array, name, flops, size in (
        ("layers", "block.a", 1000, 32),
        ("types", "linear", 2000, 64),
        ("ops", "addmm", 2000, 64),
    ):
        (row,) = (row for row in process[array] if row["name"] == name)
        ns = row["time_ns"]["self"]
        expected = {"gflops": flops / ns, "gbps": size / ns, "flops_per_byte": 31.25}
        assert {key: row["derived"][key] for key in expected} == pytest.approx(expected)
    assert {row["derived"].get("flops_per_byte") for row in process["paths"]} == {None, 31.25}
    assert {row["derived"].get("flops_per_byte") for row in process["shapes"]} == {
        None,
        *(100 * tokens / 8 for tokens in range(1, 5)),
    }
    assert all("gflops" not in row["derived"] for row in process["threads"] + process["phases"])


@pytest.mark.parametrize(
    "by, calls", [("--by=thread", 20), ("--by=phase", 15)], ids=["thread", "phase"]
)
def test_a_sum_has_the_rate_of_its_outermost_ops(machine, by, calls):
    """In each of 5 steady inferences, 4 calls state 300 bytes; 3 are of the phase decode."""
    rows = csv_rows(machine, "iterations", "--stage=steady", by)
    (row,) = (row for row in rows if row["name"] in ("scenarios", "decode"))
    assert float(row["gbps"]) == pytest.approx(300 * calls / int(row["self_ns"]))
    assert (row["gbps:method"], row["gflops"]) == ("exact", "")
    assert list(row).index("ipc") == list(row).index("page-faults:level") + 1


def test_json_keeps_names_as_they_are(machine):
    process = machine.run("names")
    names = {"a,b", 'say "hi"', "two\nlines", "=1+1", "</script>", "\x1b[2Jclear", "卷积层"}
    assert set(process.ops) == names | {"bad\\xff\\xc3", "n" * 1024, "x" * 4096}
    assert {op["details"]["Input 0"] for op in process["ops"]} == set(process.ops)
    assert process["command"] == "\\xfe\x1b[31m,)"


@pytest.mark.parametrize("view", VIEWS)
def test_names_stay_text_in_tables(machine, view):
    lines = printed(machine, "names", view).split("\n")
    assert all(line.isprintable() and width(line) <= 100 for line in lines)
    assert "\\xfe\\x1b[31m,)" in lines[0]
    if view != "--by=thread":
        assert len({width(line) for line in lines[1:12]}) == 1
        assert "two\\x0alines" in "".join(lines)


@pytest.mark.parametrize("view", VIEWS)
def test_names_stay_text_in_csv(machine, view):
    rows = csv_rows(machine, "names", view)
    cells = [cell for row in rows for cell in row.values()]
    assert all(isinstance(cell, str) and "\x1b" not in cell and cell[:1] != "=" for cell in cells)
    if view != "--by=thread":
        assert {"a,b", 'say "hi"', "two\nlines", "'=1+1", "n" * 1024} <= {
            row["name"] for row in rows
        }
