"""generate.py FOLDER TIMES: transformers' generate(), with a stopwatch round each part of it.

It prints the tokens that it made, and the nanoseconds of each call of the encoder, of each step
and of each generate().
"""

import json
import sys
import time

import torch
import transformers

NEW_TOKENS = 24

folder, times = sys.argv[1], int(sys.argv[2])
torch.set_num_threads(2)
torch.manual_seed(0)
if folder.endswith("whisper-tiny"):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    inputs = {"input_features": torch.randn(1, 80, 3000), "language": "en"}
elif folder.endswith("flan-t5-small"):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    inputs = {"input_ids": torch.arange(100, 228)[None]}
else:
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    inputs = {"input_ids": torch.arange(100, 228)[None], "pad_token_id": 0}

spans = []


def time_calls(module, name):
    """From outside, as the caller of the module sees it."""

    def call(self, *args, **kwargs):
        start = time.perf_counter_ns()
        result = torch.nn.Module.__call__(self, *args, **kwargs)
        if self is module:  # T5's decoder is of its encoder's class
            spans.append((name, time.perf_counter_ns() - start))
        return result

    type(module).__call__ = call


time_calls(model, "step")
if model.config.is_encoder_decoder:
    time_calls(model.get_encoder(), "encoder")
for _ in range(times):
    start = time.perf_counter_ns()
    tokens = model.generate(**inputs, max_new_tokens=NEW_TOKENS, min_new_tokens=NEW_TOKENS)
    spans.append(("generate", time.perf_counter_ns() - start))
print(json.dumps({"tokens": tokens.tolist(), "spans": spans}))
