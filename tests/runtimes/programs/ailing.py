"""ailing.py CASE ill|well: a PyTorch model with one cause of slowness, or its healthy twin.

Both do the same work. It prints the mean time of its later inferences.
"""

import ctypes
import json
import os
import sys
import time

import torch
from torch import nn

SECONDS = 1.5


class Applying(nn.Module):  # type: ignore[misc]
    def __init__(self, function, *layers):
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, given):
        return self.function(given, *self.layers)


def convolutions():
    layers = (nn.Conv2d(128, 128, 3, padding=1, bias=False) for _ in range(4))
    model = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    return model, torch.rand(1, 128, 56, 56).to(memory_format=torch.channels_last)


def linears(count, width):
    return nn.Sequential(*(nn.Linear(width, width, bias=False) for _ in range(count)))


def older_instructions(ill):
    if ill:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "SSE41"
    return convolutions()


def emulated_type(ill):
    kind = torch.bfloat16 if ill else torch.float32
    return linears(4, 512).to(kind), torch.rand(128, 512, dtype=kind)


def denormals(ill):
    torch.set_flush_denormal(False)
    model, image = convolutions()
    image = image[:, :, :14, :14] * 1e-39
    torch.set_flush_denormal(not ill)
    return model, image


def reorders(ill):
    def through(given, *layers):
        for layer in layers:
            given = layer(given.t().contiguous().t().contiguous() if ill else given)
        return given

    return Applying(through, *linears(4, 128)), torch.rand(4096, 128)


def row_by_row(ill, model, batch):
    def each(given, inner):
        return torch.stack([inner(row) for row in given]) if ill else inner(given)

    return Applying(each, model), batch


def tiny_ops(ill):
    return row_by_row(ill, linears(8, 64), torch.rand(512, 64))


def saturated_bandwidth(ill):
    # The rows are long because MKL reads square weights at only half of a Zen 5's bandwidth.
    def side_by_side(given, *layers):
        return torch.cat([layer(given) for layer in layers], -1)

    layers = (nn.Linear(65536, 64, bias=False) for _ in range(16))
    return row_by_row(ill, Applying(side_by_side, *layers), torch.rand(24, 65536))


def too_many_threads(ill):
    cpus = len(os.sched_getaffinity(0))
    torch.set_num_threads(16 * cpus if ill else cpus)
    layers = [layer for _ in range(8) for layer in (nn.Linear(256, 256), nn.GELU())]
    return nn.Sequential(*layers), torch.rand(256, 256)


def new_memory(ill):
    if ill:
        set_malloc(mmap_max=65536)
    return nn.Sequential(nn.ReLU(), nn.Hardtanh(), nn.ReLU()), torch.rand(10 << 20)


def set_malloc(mmap_max):
    """With 0, it is what MALLOC_MMAP_MAX_=0 and a large MALLOC_TRIM_THRESHOLD_ do."""
    trim_threshold_option, mmap_max_option = -1, -4
    ctypes.CDLL(None).mallopt(mmap_max_option, mmap_max)
    ctypes.CDLL(None).mallopt(trim_threshold_option, 2**31 - 1)


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    set_malloc(mmap_max=0)
    model, given = globals()[sys.argv[1].replace("-", "_")](sys.argv[2] == "ill")
    times = []
    with torch.inference_mode():
        while len(times) < 6 or sum(times[2:]) < SECONDS:
            start = time.perf_counter()
            model(given)
            times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": sum(times[2:]) / len(times[2:])}))


main()
