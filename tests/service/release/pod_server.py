"""A PyTorch server that knows nothing of opstat. SIGUSR1 is 20 requests, and SIGTERM ends it."""

import json
import os
import signal
from collections import OrderedDict
from pathlib import Path

SIGNALS = {signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)

import of_the_image  # noqa: E402, F401
import torch  # noqa: E402

layers = OrderedDict(up=torch.nn.Linear(512, 2048), down=torch.nn.Linear(2048, 512))
model = torch.nn.Sequential(layers).eval()
preloaded = "libanl" in Path("/proc/self/maps").read_text()
print(json.dumps({"ready": os.getpid(), "preloaded": preloaded}), flush=True)
while signal.sigwait(SIGNALS) == signal.SIGUSR1:
    with torch.inference_mode():
        for _ in range(20):
            model(torch.ones(256, 512))
    print("served", flush=True)
