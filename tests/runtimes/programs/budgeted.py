"""budgeted.py onnx MODEL | torch: a server in miniature, which serves as many requests as it reads.

After each batch it prints a digest of its outputs so far.
"""

import hashlib
import itertools
import sys

import numpy as np


def on_onnxruntime(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def serve(number):
        """Lengths come in a cycle, and each seventh request is rejected."""
        ids = np.arange(2000, 2004 + number % 4, dtype=np.int64)[None]
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        try:
            return session.run(None, feed if number % 7 else {**feed, "input_ids": ids[0]})[0]
        except Exception as error:
            return np.array(str(error))

    return serve


def on_pytorch():
    import torch
    import transformers

    torch.set_num_threads(1)
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=2, n_embd=32, n_head=2, vocab_size=64)
    model = transformers.GPT2LMHeadModel(config).eval()
    options = {"min_new_tokens": 20, "max_new_tokens": 20, "pad_token_id": 0}
    return lambda number: model.generate(torch.arange(2 + number % 9)[None], **options).numpy()


serve = on_onnxruntime(sys.argv[2]) if sys.argv[1] == "onnx" else on_pytorch()
digest, numbers = hashlib.sha256(), itertools.count(1)
for line in sys.stdin:
    for number in itertools.islice(numbers, int(line)):
        digest.update(serve(number).tobytes())
    print("served", digest.hexdigest(), flush=True)
