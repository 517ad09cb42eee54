"""The wrapper of Module.__call__.

Between two calls of a module, the model's weights push Python's objects out of the caches. So the
wrapper touches few of them: it has one variable in its closure, and its quickest way comes first.
"""

from __future__ import annotations

import functools
import itertools
import sys
import time
import types
from threading import get_ident
from typing import Any, Callable

import torch

from . import inferences, native
from .inferences import skipping
from .module_names import Known, known, learn
from .native import begin, end

Tensor = torch.Tensor
set_compiler = torch._C._dynamo.eval_frame.set_eval_frame


def prepare(self: Any, args: Any, kwargs: Any) -> tuple[Known | None, bytes | None]:
    """For a new module, a model or an encoder."""
    module = known.get(id(self))
    with torch._C.DisableTorchFunction():  # or the program's modes would see what we read
        # PyTorch reports a module that is not initialised. A tracer would record our reads.
        if module is None and "_modules" in vars(self) and not torch._C._get_tracing_state():
            try:
                module = learn(self, torch.nn.Module, sys._getframe(1).f_code)
            except Exception as error:  # the program must run on
                kind = type(self).__name__
                native.note(f"A module {kind} is not marked, for {type(error).__name__}.")
            inferences.note_generating_model()
        if not native.knows_tensor_objects:
            weights = self.parameters() if module else ()
            for each in itertools.chain(args, kwargs.values(), weights):
                if type(each) in (Tensor, torch.nn.Parameter):
                    native.learn_tensor_objects(each)
                    break
        is_inference = module and (module.is_model or module.is_encoder)
        return module, inferences.begin(module, args, kwargs) if module and is_inference else None


def wrapper_of(original: Callable[..., Any]) -> Any:
    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if skipping and get_ident() in skipping:
            return original(self, *args, **kwargs)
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
        begin(module.op, args[0] if args and type(args[0]) is Tensor else None)
        result = None
        try:
            return (result := original(self, *args, **kwargs))
        finally:
            end(module.op)
            if outer is not None:
                compiler = set_compiler(None)
                inferences.end(outer, result is not None)
                set_compiler(compiler)

    return call


def measure_wrapper() -> None:
    """Python's share of a module's call cannot be timed from inside, so this times it early."""

    def do_nothing(self: Any, *args: Any, **kwargs: Any) -> None:
        pass

    def best_ns(function: Callable[..., Any]) -> int:
        times = []
        for _ in range(5):
            start = time.perf_counter_ns()
            for _ in range(20):
                function(module, None)
            times.append((time.perf_counter_ns() - start) // 20)
        return min(times)

    module: Any = types.SimpleNamespace(op=0, is_model=False, is_encoder=False)
    known[id(module)] = module
    plain, marked = best_ns(do_nothing), best_ns(wrapper_of(do_nothing))
    skipping.add(get_ident())
    unmarked = best_ns(wrapper_of(do_nothing))
    skipping.discard(get_ident())
    del known[id(module)]
    native.library.opstat_python_module_costs(max(marked - plain, 0), max(unmarked - plain, 0))
