"""Marks PyTorch's modules and inferences, and the kernels that torch.compile makes.

It wraps Module.__call__. Hooks would not do: one on a module turns its fused path off, and global
ones are traced into compiled graphs.
"""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

from . import inferences, native, patches


def mark_modules(torch: Any) -> None:
    native.runtime("PyTorch", str(torch.__version__))
    base = torch.nn.Module
    if not hasattr(base, "_wrapped_call_impl"):
        raise RuntimeError(f"it is {torch.__version__}, and module names need 2.1 or later")
    original = base.__call__
    if not native.library.opstat_python_marks_pytorchs_ops():
        native.note(
            "PyTorch's ops, shapes and workers are not marked. If a script has replaced "
            "LD_PRELOAD, let it add to that instead, as in LD_PRELOAD=$LD_PRELOAD:libjemalloc.so."
        )

    from . import module_calls  # which imports torch

    module_calls.measure_wrapper()
    # A warning's stacklevel passes over a frame only if its file is named as the importer's is.
    hidden = module_calls.wrapper_of(original)
    hidden.__code__ = hidden.__code__.replace(co_filename="<opstat, like importlib._bootstrap>")
    hidden._torchdynamo_inline = original
    patches.replace(base, "__call__", hidden)
    if "torch._dynamo.eval_frame" in sys.modules:
        hide_from_compiler(sys.modules["torch._dynamo.eval_frame"])


def hide_from_compiler(eval_frame: Any) -> None:
    """Or it would compile the wrapper as a function of the program's."""
    call = sys.modules["torch"].nn.Module.__call__
    if hasattr(call, "_torchdynamo_inline"):
        skip = (
            getattr(eval_frame, "skip_code", None)
            or sys.modules["torch"]._C._dynamo.eval_frame.skip_code
        )
        skip(call.__code__)


def mark_generation(module: Any) -> None:
    """Takes transformers.generation.utils."""
    original, thread = module.GenerationMixin.generate, inferences.thread

    @functools.wraps(original)
    def generate(self: Any, *args: Any, **kwargs: Any) -> Any:
        outer, thread.generation = thread.generation, inferences.Generation(self, kwargs)
        inferences.note_generating_model()
        try:
            return original(self, *args, **kwargs)
        finally:
            thread.generation = outer

    patches.replace(module.GenerationMixin, "generate", generate)


def marked(name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    op = native.define(name, "inductor", native.KERNEL)

    def call(*args: Any) -> Any:
        native.begin(op)
        try:
            return kernel(*args)
        finally:
            native.end(op)

    call.is_marked = True  # type: ignore[attr-defined]
    return call


class Scope:
    """A module of which only the globals are at hand."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.__dict__ = scope


def mark_graph(graph: object) -> None:
    for name, kernel in list(vars(graph).items()):
        if name.startswith("cpp_") and callable(kernel) and not hasattr(kernel, "is_marked"):
            patches.replace(graph, name, marked(name, kernel))


def mark_kernels(module: Any) -> None:
    """A compiled graph is a Python module, which has its kernels built and then waits for them."""
    compiler = vars(module).get("AsyncCompile")
    if compiler is None or compiler.__module__ != module.__name__:  # it has moved between versions
        return
    original = compiler.wait

    @functools.wraps(original)
    def wait(self: Any, scope: dict[str, Any]) -> None:
        original(self, scope)
        mark_graph(Scope(scope))

    patches.replace(compiler, "wait", wait)
    # Those that were compiled before opstat.profile() began.
    cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
    for graph in list(getattr(cache, "modules", None) or getattr(cache, "cache", {}).values()):
        mark_graph(graph)
