"""infer.py INFERENCES [--profile]: an ordinary script, which knows nothing of opstat.

It prints a digest of its output and, with --profile, the ops that torch.profiler saw in the loop.
"""

import collections
import contextlib
import hashlib
import json
import sys

import timm
import torch

torch.set_num_threads(2)
torch.manual_seed(0)
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
scores = image = torch.rand(1, 3, 224, 224)

profiling = torch.profiler.profile() if "--profile" in sys.argv else contextlib.nullcontext()
with profiling as profiler, torch.inference_mode(), torch.profiler.record_function("the loop"):
    for _ in range(int(sys.argv[1])):
        scores = model(image)

ops: dict[str, int] = {}
if profiler is not None:
    # Its raw events: the tables made from them merge an op with an only child of the same name.
    ops = collections.Counter(event.name() for event in profiler.profiler.kineto_results.events())
print(json.dumps({"output": hashlib.sha256(scores.numpy().tobytes()).hexdigest(), "ops": ops}))
