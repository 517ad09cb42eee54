"""Varied uses of PyTorch, each of which returns what must be the same with and without opstat."""

import collections
import copy
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import each_case
import torch
import torch._dynamo
from each_case import case, failure_of
from torch import nn, randn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint


def small():
    return nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2))


class Broken(nn.Module):  # type: ignore[misc]
    def __init__(self, breaks):
        super().__init__()
        self.linear, self.breaks = nn.Linear(8, 8), breaks

    def forward(self, given):
        given = self.linear(given)
        if self.breaks:
            torch._dynamo.graph_break()
        return given.relu()


class Forked(nn.Module):  # type: ignore[misc]
    def __init__(self):
        super().__init__()
        self.side, self.head = nn.Linear(512, 512), nn.Linear(512, 2)

    def forward(self, given):
        return self.head(torch.jit.wait(torch.jit.fork(self.side, given)))


def compiled(function, **options):
    """Its output, its graphs, and the number of frames that the compiler was given."""
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph.code)
        return graph.forward

    output = torch.compile(function, backend=backend, **options)(randn(2, 8))
    return output, graphs, torch._dynamo.utils.counters["frames"]["total"]


@case
def convolutions():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2))(randn(2, 3, 6, 6))


@case
def recurrent():
    return nn.Sequential(nn.Embedding(9, 4), nn.LSTM(4, 2))(torch.arange(3))


@case
def fused_transformer():
    with torch.no_grad():
        return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()(randn(1, 3, 8))


@case
def called_by_keyword():
    return small()(input=randn(3, 8))


@case
def lazy_modules():
    model = nn.Sequential(nn.LazyLinear(4), nn.Linear(4, 2))
    return [model(randn(8)) for _ in range(3)]


@case
def training_with_a_checkpoint():
    model = small()
    checkpoint(model, randn(2, 8), use_reentrant=False).sum().backward()
    return model[0].weight.grad


@case
def wrong_shapes():
    model = small()
    return [failure_of(model, randn(7)) for _ in range(70)], model(randn(8))


@case
def failing_hook():
    model = small()
    hook = model[1].register_forward_hook(lambda *_: 1 / 0)
    failure = failure_of(model, randn(8))
    hook.remove()
    return failure, model(randn(8))


@case
def module_without_its_init():
    class Unready(nn.Module):
        def __init__(self):
            pass

    return failure_of(Unready(), randn(2))


@case
def warning_with_a_stack_level():
    return nn.Softmax()(randn(2, 2))


@case
def function_mode():
    seen = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(torch.overrides.resolve_name(function))
            return function(*args, **(kwargs or {}))

    model, given = small(), randn(8)
    with Watch():
        model(given), model(given)
    return seen


@case
def dispatch_mode():
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **(kwargs or {}))

    with Watch():
        small()(randn(8))
    return seen


@case
def tensor_subclass():
    seen = []

    class Loud(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return super().__torch_function__(function, types, args, kwargs)

    small()(randn(8).as_subclass(Loud))
    return seen


@case
def mapped_gradients():
    return torch.vmap(torch.func.jacrev(small()))(randn(3, 8))


@case
def sparse():
    return torch.sparse.mm(torch.eye(4).to_sparse(), randn(4, 2))


@case
def nested():
    return small()(torch.nested.nested_tensor([randn(3, 8), randn(5, 8)])).unbind()


@case
def meta():
    return small().to("meta")(randn(8, device="meta"))


@case
def autocast():
    with torch.autocast("cpu"):
        return small()(randn(8))


@case
def scripted():
    model = torch.jit.script(small())
    return [model(randn(8)) for _ in range(4)], failure_of(model, randn(7))


@case
def traced():
    return torch.jit.trace(small(), randn(8)).code


@case
def symbolically_traced():
    return torch.fx.symbolic_trace(small()).code


@case
def compiled_call():
    return compiled(Broken(False).__call__, fullgraph=True)


@case
def compiled_with_breaks():
    model = nn.Sequential(*(Broken(True) for _ in range(5)))
    return compiled(lambda given: model(given))


@case
def compiled_module():
    return compiled(Broken(True))


@case
def copied_and_inspected():
    model = small()
    model(randn(8))
    again = pickle.loads(pickle.dumps(copy.deepcopy(model)))
    return sorted(vars(again)), inspect.signature(again.__call__), again(randn(8))


# The profiler does not see other threads, and cannot be nested.
@case
def unprofiled_fork():
    model, given = torch.jit.script(Forked()), randn(256, 512)
    with torch.no_grad():
        return [model(given).sum() for _ in range(20)]


@case
def unprofiled_threads():
    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(small(), randn(30, 8)))


@case
def unprofiled_own_profiler():
    return with_profiler(convolutions)


def with_profiler(run):
    if run.__name__.startswith("unprofiled"):
        return None
    with torch.profiler.profile() as profile:
        repr(run())
    events = profile.profiler.kineto_results.events()
    return collections.Counter(each.name() for each in events if each.name().startswith("aten::"))


torch.set_num_threads(1)
torch.manual_seed(0)
each_case.run(with_profiler)
