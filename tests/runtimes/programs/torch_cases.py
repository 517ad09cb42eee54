"""torch_cases.py CASE: small PyTorch programs, each with one thing that is hard for an adapter."""

import collections
import copy
import json
import os
import pickle
import resource
import sys
import threading
import weakref

import torch
from torch import nn


def two_requests():
    """Two models at once, each on its own thread and team."""
    import timm
    import transformers

    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    gpt = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    together = threading.Barrier(2)

    def serve(model, given):
        with torch.inference_mode():
            for _ in range(12):
                together.wait()
                model(given)

    inputs = [(resnet, torch.rand(1, 3, 224, 224)), (gpt, torch.arange(16)[None])]
    threads = [threading.Thread(target=serve, args=each) for each in inputs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def same_names():
    def model(channels):
        return nn.Sequential(nn.Conv2d(3, channels, 3), nn.ReLU())

    image = torch.ones(1, 3, 8, 8)
    first, second = model(4), model(8)
    for _ in range(3):
        first(image), second(image)
    for _ in range(20):  # one model, loaded again and again
        model(16)(image)


def awkward():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Linear(4, 4)

        def forward(self, given):
            return nn.Softmax(dim=1)(self.encoder(given))

        def encode(self, given):
            return self.encoder(given)

    model = Model()
    before = set(vars(model.encoder))
    model.encode(torch.ones(2, 4))
    for size in (4, 5, 4):
        try:
            model(given=nn.Identity()(torch.ones(2, size)))
        except RuntimeError:
            print("raised")
    pickle.dumps(copy.deepcopy(model.encoder))
    assert set(vars(model.encoder)) == before
    assert torch.fx.symbolic_trace(model.encoder).graph


def left_alone():
    """Tracing gives the same graph twice, and a deleted tensor is freed."""

    class Model(nn.Module):
        def forward(self, given):
            large = given * 2
            reference = weakref.ref(large)
            result = nn.Tanh()(large)
            del large
            print(reference() is None)
            return result

    torch.jit.trace(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), torch.ones(4))
    with torch.inference_mode():
        Model()(torch.ones(4))


def shared():
    layers = collections.OrderedDict(
        a=nn.Conv2d(2, 2, 3, padding="same"), b=nn.Conv2d(2, 2, 3, padding=1)
    )
    features = nn.Sequential(layers)
    model, other = (
        nn.Sequential(collections.OrderedDict({name: features})) for name in ("one", "two")
    )
    for _ in range(3):
        other(features[:1](model(torch.ones(1, 2, 8, 8))))


def arithmetic():
    """Prints what PyTorch's own counter makes of each op."""
    from torch.utils.flop_counter import FlopCounterMode

    ones, functional = torch.ones, nn.functional
    cases = {
        "aten::conv1d": lambda: functional.conv1d(ones(2, 4, 30), ones(6, 2, 3), None, 2, 1, 3, 2),
        "aten::conv3d": lambda: functional.conv3d(
            ones(2, 9, 8, 7), ones(3, 2, 1, 2, 3), stride=(1, 2, 3)
        ),
        "aten::conv_transpose2d": lambda: functional.conv_transpose2d(
            ones(1, 4, 5, 6), ones(4, 3, 3, 3), stride=2
        ),
        "aten::matmul": lambda: ones(5, 1, 2, 3) @ ones(4, 3, 7),
        "aten::linear": lambda: functional.linear(ones(2, 3, 8), ones(5, 8), ones(5)),
        "aten::baddbmm": lambda: torch.baddbmm(ones(2, 3, 5), ones(2, 3, 4), ones(2, 4, 5)),
    }
    flops = {}
    for name, case in cases.items():
        with FlopCounterMode(display=False) as counter:
            case()
        flops[name] = counter.get_total_flops()
    ones(1, 2, 1, 2, 1, 2, 3, dtype=torch.bfloat16).neg()
    torch.nested.nested_tensor([ones(2), ones(3)]).relu()
    print(json.dumps(flops))


def least_work():
    """Each case is a layer. Prints the FLOPs and the bytes of each, or null if they are unknown."""
    ones, functional = torch.ones, nn.functional
    x, y, image, small = ones(8, 32), ones(8, 32), ones(1, 4, 8, 8), ones(32)
    query, key, value, past = (ones(1, 2, tokens, 16) for tokens in (6, 6, 6, 5))
    token, table, indices = ones(1, 2, 1, 16), ones(1000, 32), torch.arange(3)
    point, packed = ones(2, 4, 1, 1), ones(16, 32, dtype=torch.int8)
    scales, nibbles, groups = ones(16), ones(16, 16, dtype=torch.uint8), ones(1, 16, 2)
    size = x.nbytes
    cases = {
        "view": (lambda: x.t().unsqueeze(0)[0, :4].to(torch.float32), 0, 0),
        "copying_view": (lambda: x.t().reshape(-1), 0, 2 * size),
        "converted": (lambda: x.to(torch.bfloat16), 0, size * 3 // 2),
        "sum": (lambda: x + y, 0, 3 * size),
        "square": (lambda: x * x, 0, 2 * size),
        "in_place": (lambda: x.relu_(), 0, size),
        "broadcast": (lambda: x + small, 0, 2 * size + 4 * 32),
        "expanded": (lambda: x + small.expand(8, 32), 0, 2 * size + 4 * 32),
        "compared": (lambda: x < y, 0, 2 * size + 8 * 32),
        "norm": (lambda: functional.layer_norm(x, [32], small), 0, 2 * size + 4 * 32),
        "gather": (lambda: functional.embedding(indices, table), 0, 3 * (8 + 2 * 4 * 32)),
        "pool": (lambda: functional.max_pool2d(image, 2), 0, 4 * 4 * (64 + 16)),
        "other_pool": (lambda: functional.max_pool2d(image, 4), 0, 4 * 4 * (64 + 4)),
        "strided": (lambda: torch.conv2d(image, point, None, 2), 2 * 8 * 16, 4 * (8 + 6 * 16)),
        "cache": (lambda: torch.cat([past, token], 2), 0, 2 * key.nbytes),
        "attention": (
            lambda: functional.scaled_dot_product_attention(query, key, value),
            2 * 2 * 32 * 36,
            4 * key.nbytes,
        ),
        "causal": (
            lambda: functional.scaled_dot_product_attention(query, key, value, is_causal=True),
            2 * 2 * 32 * sum(range(7)),
            4 * key.nbytes,
        ),
        "unknown": (lambda: torch.cummax(x + y, 0), None, None),
    }
    if hasattr(torch, "_weight_int4pack_mm_for_cpu"):
        flops, activations = 2 * 8 * 32 * 16, size + 4 * 8 * 16
        cases["int8"] = (
            lambda: torch._weight_int8pack_mm(x, packed, scales),
            flops,
            activations + 16 * 32 + 4 * 16,
        )
        cases["int4"] = (
            lambda: torch._weight_int4pack_mm_for_cpu(x, nibbles, 32, groups),
            flops,
            activations + 16 * 16 + 4 * 32,
        )
    layers = nn.ModuleDict({name: nn.Linear(1, 1) for name in cases})
    for name, (run, *_) in cases.items():
        layers[name].forward = run
    layers.forward = lambda: [layer() for layer in layers.values()]
    layers()
    print(json.dumps({name: work for name, (_, *work) in cases.items()}))


def odd_tensors():
    """Each layer has a product whose sizes do not tell its work, or have an odd batch."""

    class Layer(nn.Module):
        def __init__(self, function, *inputs):
            super().__init__()
            self.run = lambda: function(*inputs)

        def forward(self):
            return self.run()

    ones, functional, weight = torch.ones, nn.functional, torch.ones(16, 32)
    keys = ones(4, 2, 7, 16)
    layers = nn.ModuleDict(
        {
            "sparse": Layer(torch.sparse.mm, torch.eye(200).to_sparse(), ones(200, 16)),
            "mapped": Layer(torch.vmap(lambda row: functional.linear(row, weight)), ones(64, 32)),
            "broadcast": Layer(
                functional.scaled_dot_product_attention, ones(1, 2, 5, 16), keys, keys
            ),
            "nested": Layer(
                functional.linear, torch.nested.nested_tensor([ones(3, 32), ones(5, 32)]), weight
            ),
            "meta": Layer(functional.linear, ones(8, 32, device="meta"), weight.to("meta")),
            "empty": Layer(torch.matmul, ones(0, 4, 5), ones(5, 6)),
            "dense": Layer(functional.linear, ones(8, 32), weight),
            "weights": nn.Linear(1, 1),
        }
    )
    layers.forward = lambda: [layer() for layer in layers.values() if isinstance(layer, Layer)]
    layers()


def fused():
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).eval()
    with torch.inference_mode():
        layer(torch.ones(1, 8, 64))


def temporaries():
    for _ in range(1000):
        torch.empty(25_000_000)[::16384].fill_(1).sum()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def forked():
    model = nn.Sequential(nn.Linear(8, 8))
    model(torch.ones(8))
    for _ in range(2):
        if os.fork() == 0:
            for _ in range(5):
                model(torch.ones(8))
            os._exit(0)
        os.wait()


def compiled():
    """Prints the graphs that the compiler gets, with a hook and a break among them."""

    class Broken(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
            self.first.register_forward_hook(lambda _module, _inputs, output: output + 1)

        def forward(self, given):
            middle = self.first(given)
            torch._dynamo.graph_break()
            return self.second(middle).relu()

    def backend(graph, _inputs):
        print([node.op if node.op == "placeholder" else node.name for node in graph.graph.nodes])
        return graph.forward

    whole, in_place, plain = Broken(), Broken(), nn.Sequential(nn.Linear(4, 4), nn.ReLU())
    in_place.compile(backend=backend)
    models = [
        torch.compile(whole, backend=backend),
        in_place,
        torch.compile(plain, backend=backend, fullgraph=True),
    ]
    for model in [
        *models,
        torch.compile(lambda given: plain(given) * 2, backend=backend, fullgraph=True),
    ]:
        for _ in range(2):
            model(torch.ones(4))


def save_script():
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.jit.script(model).save("resnet.pt")


torch.set_num_threads(2)
globals()[sys.argv[1]]()
