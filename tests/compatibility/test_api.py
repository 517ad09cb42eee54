"""Every released message, field, enum value and RPC is still there, and is what it was.

tests/service/test_released_client.py calls the daemon with them.
"""

import subprocess
from collections import defaultdict

from tests.compatibility.released import API
from tests.system.harness import PATIENCE, SOURCE

NAMED_PARTS = ("message_type", "nested_type", "enum_type", "field", "value", "service", "method")


def protoc(*words, **more):
    command = ["protoc", "--experimental_allow_proto3_optional", *words]
    return subprocess.check_output(command, timeout=PATIENCE, **more)


def parse(lines):
    """Protobuf's text format, as a list of values for each key."""
    message = defaultdict(list)
    for line in lines:
        key, _, value = line.strip().partition(" ")
        if key == "}":
            break
        message[key.rstrip(":")].append(parse(lines) if value == "{" else value.strip('"'))
    return message


def parts_of(parent, scope):
    """Yields the full name of each part, with its number, type and whatever else it states."""
    for part in (part for kind in NAMED_PARTS for part in parent.get(kind, [])):
        name = f"{scope}.{part['name'][0]}"
        facts = {key: values for key, values in part.items() if isinstance(values[0], str)}
        if "oneof_index" in facts:  # which shifts when another oneof comes before it
            facts["oneof"] = parent["oneof_decl"][int(facts.pop("oneof_index")[0])]["name"]
        yield name, facts
        yield from parts_of(part, name)


def api_in(descriptors):
    decode = ("--decode=google.protobuf.FileDescriptorSet", "google/protobuf/descriptor.proto")
    text = protoc(*decode, input=descriptors.read_bytes()).decode()
    return {
        name: facts | {"file": file["name"]}
        for file in parse(iter(text.splitlines()))["file"]
        for name, facts in parts_of(file, file["package"][0])
    }


def test_nothing_is_removed_renamed_renumbered_or_retyped(tmp_path):
    folder = SOURCE / "proto"
    protoc(f"-I{folder}", f"--descriptor_set_out={tmp_path}/api", *folder.glob("opstat/v1/*.proto"))
    old, new = api_in(API), api_in(tmp_path / "api")
    assert old["opstat.v1.Count.self"]["number"] == ["3"]
    assert old["opstat.v1.Mode.MODE_SAMPLED"]["number"] == ["4"]
    assert old["opstat.v1.Opstat.Watch"]["server_streaming"] == ["true"]
    assert {name: new.get(name) for name in old} == old
