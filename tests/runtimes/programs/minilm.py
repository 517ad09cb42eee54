"""minilm.py MODEL INFERENCES [options]: runs all-MiniLM-L6-v2 on ONNX Runtime, or on OpenVINO.

It prints a digest of its output, the time of each inference, and with --profile the nodes that the
runtime's own profiler saw. For OpenVINO it also prints that profiler's time in the nodes.
"""

import argparse
import collections
import hashlib
import json
import time
from pathlib import Path

import numpy as np


def on_onnxruntime(options, inputs):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    settings.enable_profiling = options.profile
    if options.parallel:
        settings.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    session = onnxruntime.InferenceSession(options.model, settings, ["CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]

    def nodes():
        events = json.loads(Path(session.end_profiling()).read_text())
        return [
            (event["name"].removesuffix("_kernel_time"), event["args"]["op_name"])
            for event in events
            if event["cat"] == "Node"
        ]

    return lambda: session.run(None, inputs)[0], nodes


def on_openvino(options, inputs):
    import openvino

    settings = {"INFERENCE_NUM_THREADS": options.threads, "PERF_COUNT": options.profile}
    request = openvino.Core().compile_model(options.model, "CPU", settings).create_infer_request()

    def nodes():
        executed = [node for node in request.profiling_info if node.status.name == "EXECUTED"]
        mean = sum(node.real_time.total_seconds() for node in executed)
        result["nodes_ns"] = mean * 1e9 * options.inferences
        return [(node.node_name, node.node_type) for node in executed] * options.inferences

    return lambda: request.infer(inputs)[0], nodes


parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("inferences", type=int)
parser.add_argument("--threads", type=int, default=2)
parser.add_argument("--tokens", type=int, default=128)
for flag in ("--profile", "--parallel", "--openvino"):
    parser.add_argument(flag, action="store_true")
options = parser.parse_args()

ids = np.arange(2000, 2000 + options.tokens, dtype=np.int64)[None]
inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
infer, nodes = (on_openvino if options.openvino else on_onnxruntime)(options, inputs)
times: list[int] = []
result = {"ns": times}
for _ in range(options.inferences):
    start = time.perf_counter_ns()
    output = infer()
    times.append(time.perf_counter_ns() - start)

ops = collections.Counter(f"{name} {kind}" for name, kind in nodes()) if options.profile else {}
print(json.dumps(result | {"output": hashlib.sha256(output.tobytes()).hexdigest(), "ops": ops}))
