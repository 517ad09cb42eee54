"""--format pprof, read back with pprof's own protobuf types."""

import collections
import gzip
import importlib.util

from tests.system.harness import SOURCE, processes_in
from tests.system.test_exports import NAMES

PROTO = SOURCE / ".cache/clients/pprof/usr/share/gocode/src/github.com/google/pprof/proto"


def profile_of(machine, *command):
    """Also gives the name of each location's function."""
    machine.call(
        "opstat", "run", "-o", "run.opstat", "--format=pprof", "--report=run.pb.gz", *command
    )
    machine.call("protoc", f"-I{PROTO}", "--python_out=.", "profile.proto")
    spec = importlib.util.spec_from_file_location("profile_pb2", machine.folder / "profile_pb2.py")
    types = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(types)
    profile = types.Profile.FromString(gzip.decompress((machine.folder / "run.pb.gz").read_bytes()))
    text = profile.string_table
    assert text[0] == "" and len(set(text)) == len(text)
    functions = {function.id: text[function.name] for function in profile.function}
    frames = {location.id: functions[location.line[0].function_id] for location in profile.location}
    return profile, frames


def stacks_of(machine, *command):
    """The sums of each type by stack, from the outermost op; and the comments."""
    profile, frames = profile_of(machine, *command)
    text = profile.string_table
    sums = collections.defaultdict(collections.Counter)
    for sample in profile.sample:
        stack = tuple(frames[each] for each in reversed(sample.location_id))[1:]
        for kind, value in zip(profile.sample_type, sample.value, strict=True):
            sums[text[kind.type]][stack] += value
    return sums, [text[comment] for comment in profile.comment]


def test_ops_have_the_reports_counts_and_their_symbols_share_them(machine):
    sums, comments = stacks_of(machine, "scenarios", "nested")
    (process,) = processes_in(
        machine.call("opstat", "report", "run.opstat", "--format=json").stdout
    )
    assert {event: sum(sums[event].values()) for event in process["total"]} == process["total"]
    assert +sums["calls"] == {("outer",): 10, ("outer", "inner"): 10}
    inner = {
        stack[2:]: faults for stack, faults in (+sums["page-faults"]).items() if "inner" in stack
    }
    assert inner == {("Pages::touch(unsigned long)",): 2500}
    assert "from samples" in comments[-1]


def test_the_root_is_the_same_in_every_run_and_the_pid_is_a_label(machine):
    profile, frames = profile_of(machine, "scenarios", "nested")
    (process,) = processes_in(
        machine.call("opstat", "report", "run.opstat", "--format=json").stdout
    )
    assert {frames[sample.location_id[-1]] for sample in profile.sample} == {"scenarios"}
    assert {
        tuple((profile.string_table[label.key], label.num) for label in sample.label)
        for sample in profile.sample
    } == {(("pid", process["pid"]),)}


def test_names_survive(machine):
    sums, _ = stacks_of(machine, "scenarios", "names")
    escaped = {name.replace("\x1b", "\\x1b").replace("\n", "\\x0a") for name in NAMES}
    assert {stack[0] for stack in +sums["calls"]} > escaped


def test_a_simulation_says_so(machine):
    sums, comments = stacks_of(machine, "--simulate", "scenarios", "recursion")
    assert sums["instructions"]["recursive", "recursive"] > 0
    assert "Counts of instructions are simulated." in comments
