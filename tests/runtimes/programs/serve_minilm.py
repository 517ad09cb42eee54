"""serve_minilm.py MODEL [options]: serves all-MiniLM-L6-v2 to several callers at once.

It prints each model's own threads, and the CPU time that they took by Linux's account.
"""

import argparse
import hashlib
import json
import os
import threading
import time
from pathlib import Path

import numpy as np


def load():
    if options.openvino:
        import openvino

        settings = {"INFERENCE_NUM_THREADS": options.threads, "NUM_STREAMS": 1}
        model = openvino.Core().compile_model(options.model, "CPU", settings)
        return lambda inputs: model.create_infer_request().infer(inputs)

    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads
    session = onnxruntime.InferenceSession(options.model, settings, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def cpu_ns_of(tids):
    return sum(int(Path(f"/proc/self/task/{tid}/schedstat").read_text().split()[0]) for tid in tids)


class Model:
    def __init__(self, tokens):
        others = set(os.listdir("/proc/self/task"))
        self.infer = load()
        ids = np.arange(2000, 2000 + tokens, dtype=np.int64)[None]
        self.inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        self.infer(self.inputs)
        self.pool = set(os.listdir("/proc/self/task")) - others
        self.callers_ns = {}

    def serve(self):
        start = time.thread_time_ns()
        while time.monotonic() < end:
            self.infer(self.inputs)
        self.callers_ns[threading.get_native_id()] = time.thread_time_ns() - start


def stand_by():
    while time.monotonic() < end:
        hashlib.sha256(bytes(1 << 22)).digest()


parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--tokens", type=int, nargs="+", default=[128], help="of each model")
parser.add_argument("--threads", type=int, default=2, help="of each model's pool, with the caller")
parser.add_argument("--callers", type=int, default=1, help="of each model")
parser.add_argument("--seconds", type=float, default=2)
for flag in ("--bystander", "--openvino"):
    parser.add_argument(flag, action="store_true")
options = parser.parse_args()

models = [Model(tokens) for tokens in options.tokens]
end = time.monotonic() + options.seconds
jobs = [model.serve for model in models] * options.callers + [stand_by] * options.bystander
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
truths = [
    {
        "threads": [*model.callers_ns, *map(int, model.pool)],
        "cpu_ns": sum(model.callers_ns.values()) + cpu_ns_of(model.pool),
    }
    for model in models
]
print(json.dumps(truths))
