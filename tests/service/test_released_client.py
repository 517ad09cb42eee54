"""A client that knows only the first release's messages: grpcurl, with their descriptors."""

import base64
import json
import subprocess
from pathlib import Path

from tests.compatibility.released import API
from tests.system.harness import SOURCE

GRPCURL = SOURCE / ".cache/clients/grpcurl/bin/grpcurl"


def call(machine, method, request):
    """Yields the replies as they come. grpcurl prints each as indented JSON."""
    where = ("-plaintext", f"unix://{machine.sockets}/api.sock", f"opstat.v1.Opstat/{method}")
    client = machine.start(GRPCURL, "-protoset", API, "-d", json.dumps(request), *where)
    text = ""
    for line in client.stdout:
        text += line
        if line.rstrip() in ("}", "{}"):
            yield json.loads(text)
            text = ""
    assert client.wait() == 0


def requests_in(parts):
    """The calls and faults of the op "request", of which each call has 100."""
    calls = faults = 0
    for process in (each for part in parts for each in part["report"].get("processes", [])):
        events = [event["name"] for event in process["events"]]
        for row in process.get("rows", []):
            if (row["stage"], row["breakdown"]) != ("STAGE_ALL", "BREAKDOWN_OP"):
                continue
            if process["ops"][row["op"]]["name"] == "request":
                counts = {events[count.get("event", 0)]: count for count in row["counts"]}
                calls += int(row["calls"])
                faults += int(counts["page-faults"]["self"])
    return calls, faults


def test_get_report_and_try_events(machine):
    machine.start_daemon()
    server = machine.start_server()
    server.serve(3)
    assert requests_in(call(machine, "GetReport", {"pid": server.pid})) == (3, 300)
    (reply,) = call(machine, "TryEvents", {"names": ["page-faults"]})
    (tried,) = reply["tried"]
    assert [(each["name"], each["available"]) for each in tried["events"]] == [
        ("page-faults", True)
    ]


def test_watch(machine):
    machine.start_daemon()
    server = machine.start_server()
    parts = call(machine, "Watch", {"pid": server.pid, "interval_ns": 20_000_000})
    next(parts)
    server.serve(4)
    server.finish()
    assert requests_in(parts) == (4, 400)


def test_run(machine):
    machine.start_daemon()
    server = machine.start("sh", "-c", "read go; exec scenarios server")
    start_ticks = Path(f"/proc/{server.pid}/stat").read_text().split()[21]
    options = {"events": "page-faults", "mode": "MODE_EXACT"}
    parts = call(
        machine, "Run", {"pid": server.pid, "start_ticks": start_ticks, "options": options}
    )
    assert next(parts) == {}
    server.go_on()
    server.expect("ready")
    server.serve(2)
    server.finish()
    assert requests_in(parts) == (2, 200)


def test_record_and_stop_recording(machine):
    machine.start_daemon()
    server = machine.start_server()
    parts = call(machine, "Record", {"running": {"pid": server.pid}})
    ready = next(parts)
    server.serve(2)
    assert list(call(machine, "StopRecording", {"id": ready["id"]})) == [{}]
    decode = ["protoc", f"--descriptor_set_in={API}", "--decode=opstat.v1.Record"]
    records = [
        subprocess.check_output(decode, input=base64.b64decode(record)).decode()
        for part in parts
        for record in part["records"]
    ]
    assert any('"request"' in record for record in records)
    assert records[-1].startswith("end {")
