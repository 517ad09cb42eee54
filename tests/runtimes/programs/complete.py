"""complete.py MODEL: llama-cpp-python continues a prompt, and prints its own count of tokens."""

import json
import sys

from llama_cpp import Llama

model = Llama(sys.argv[1], n_threads=2, n_threads_batch=2, verbose=False)
answer = model("The capital of France is", max_tokens=16, temperature=0)
print(json.dumps({"text": answer["choices"][0]["text"], **answer["usage"]}))
