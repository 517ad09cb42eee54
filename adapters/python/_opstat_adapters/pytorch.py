"""Marks PyTorch's modules and inferences, and the kernels that torch.compile makes.

It wraps Module.__call__. Hooks would not do: one on a module turns its fused path off, and global
ones are traced into compiled graphs.
"""

from __future__ import annotations

import functools
import itertools
import sys
from typing import Any, Callable

from . import inferences, native
from .module_names import Known, known, learn


def mark_modules(torch: Any) -> None:
    native.runtime("PyTorch", str(torch.__version__))
    base, tensor = torch.nn.Module, torch.Tensor
    if not hasattr(base, "_wrapped_call_impl"):
        raise RuntimeError(f"it is {torch.__version__}, and module names need 2.1 or later")
    original = base.__call__
    begin, end = native.begin, native.end
    has_budget, thread = native.has_budget, inferences.thread
    set_compiler = torch._C._dynamo.eval_frame.set_eval_frame
    if not native.library.opstat_python_marks_pytorchs_ops():
        native.note(
            "PyTorch's ops, shapes and workers are not marked. If a script has replaced "
            "LD_PRELOAD, let it add to that instead, as in LD_PRELOAD=$LD_PRELOAD:libjemalloc.so."
        )

    def prepare(self: Any, args: Any, kwargs: Any) -> tuple[Known | None, bytes | None]:
        """For a new module, a model or an encoder."""
        module = known.get(id(self))
        with torch._C.DisableTorchFunction():  # or the program's modes would see what we read
            # PyTorch reports a module that is not initialised. A tracer would record our reads.
            if module is None and "_modules" in vars(self) and not torch._C._get_tracing_state():
                try:
                    module = learn(self, base, sys._getframe(1).f_code)
                except Exception as error:  # the program must run on
                    kind = type(self).__name__
                    native.note(f"A module {kind} is not marked, for {type(error).__name__}.")
                inferences.note_generating_model()
            if not native.knows_tensor_objects:
                weights = self.parameters() if module else ()
                for each in itertools.chain(args, kwargs.values(), weights):
                    if type(each) in (tensor, torch.nn.Parameter):
                        native.learn_tensor_objects(each)
                        break
            is_inference = module and (module.is_model or module.is_encoder)
            outer = inferences.begin(module, args, kwargs) if module and is_inference else None
            return module, outer

    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        module, outer = known.get(id(self)), None
        if module is None or module.is_model or module.is_encoder:
            # torch.compile skips this function, but would compile any that it calls.
            compiler = set_compiler(None)
            try:
                module, outer = prepare(self, args, kwargs)
            finally:
                set_compiler(compiler)
            if module is None:
                return original(self, *args, **kwargs)
        elif has_budget and thread.skips_ops:
            return original(self, *args, **kwargs)
        begin(module.op, args[0] if args and type(args[0]) is tensor else None)
        result = None
        try:
            return (result := original(self, *args, **kwargs))
        finally:
            end(module.op)
            if outer is not None:
                compiler = set_compiler(None)
                inferences.end(outer, result is not None)
                set_compiler(compiler)

    # A warning's stacklevel passes over a frame only if its file is named as the importer's is.
    hidden: Any = call
    hidden.__code__ = hidden.__code__.replace(co_filename="<opstat, like importlib._bootstrap>")
    hidden._torchdynamo_inline = original
    base.__call__ = hidden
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
