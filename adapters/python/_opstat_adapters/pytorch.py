"""Marks PyTorch's modules and inferences, and the kernels that torch.compile makes.

It wraps Module.__call__. Hooks would not do: one on a module turns its fused path off, and global
ones are traced into compiled graphs.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Callable

from . import inferences, native
from .module_names import known, learn


def mark_modules(torch: Any) -> None:
    native.runtime("PyTorch", str(torch.__version__))
    base, tensor = torch.nn.Module, torch.Tensor
    if not hasattr(base, "_wrapped_call_impl"):
        raise RuntimeError(f"it is {torch.__version__}, and module names need 2.1 or later")
    original = base.__call__
    begin, end = native.begin, native.end

    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        module = known.get(id(self))
        if module is None:
            # It may not be initialised, which PyTorch reports. A tracer would record what we ask.
            with contextlib.suppress(Exception):
                if not torch._C._get_tracing_state():
                    module = learn(self, base, sys._getframe().f_code)
            if module is None:
                return original(self, *args, **kwargs)
            inferences.note_generating_model()
        outer = inferences.begin(module, kwargs) if module.is_model or module.is_encoder else None
        begin(module.op, args[0]._cdata if args and type(args[0]) is tensor else 0)
        try:
            return original(self, *args, **kwargs)
        finally:
            end(module.op)
            if outer is not None:
                inferences.end(outer)

    call._torchdynamo_inline = original  # type: ignore[attr-defined]
    base.__call__ = call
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
        for function in (call, *inferences.OWN_FUNCTIONS):
            skip(function.__code__)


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

    module.GenerationMixin.generate = generate


def marked(name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    op = native.define(name, "inductor", native.KERNEL)

    def call(*args: Any) -> Any:
        native.begin(op)
        try:
            return kernel(*args)
        finally:
            native.end(op)

    return call


def mark_kernels(module: Any) -> None:
    """A compiled graph is a Python module, which has its kernels built and then waits for them."""
    compiler = vars(module).get("AsyncCompile")
    if compiler is None or compiler.__module__ != module.__name__:  # it has moved between versions
        return
    original = compiler.wait

    @functools.wraps(original)
    def wait(self: Any, scope: dict[str, Any]) -> None:
        original(self, scope)
        for name, kernel in list(scope.items()):
            if name.startswith("cpp_") and callable(kernel):
                scope[name] = marked(name, kernel)

    compiler.wait = wait
