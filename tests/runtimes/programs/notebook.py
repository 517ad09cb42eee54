"""Runs the cells on standard input in a Jupyter kernel. Both they and their outputs are JSON."""

import json
import sys

from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel()
outputs = []
try:
    for cell in json.load(sys.stdin):
        output: dict[str, str] = {}

        def keep(message, output=output):
            content = message["content"]
            output.update(content.get("data", {}))
            if message["msg_type"] == "stream":
                output[content["name"]] = output.get(content["name"], "") + content["text"]

        reply = client.execute_interactive(cell, output_hook=keep)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        outputs.append(output)
finally:
    manager.shutdown_kernel()
print(json.dumps(outputs))
