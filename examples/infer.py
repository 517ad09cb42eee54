"""infer.py [--channels-last]: PyTorch's ResNet-18, in a script that knows nothing of opstat."""

import sys

import timm
import torch

layout = torch.channels_last if "--channels-last" in sys.argv else torch.contiguous_format
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().to(memory_format=layout)
image = torch.rand(1, 3, 224, 224).to(memory_format=layout)
with torch.inference_mode():
    for _ in range(30):
        model(image)
