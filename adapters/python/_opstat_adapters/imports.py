"""Waits for a runtime's modules to be imported. Every counted Python loads this, so it is light."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# For a runtime's module: the adapter, and its function that gets the module once it has run.
WATCHED = {
    "torch": ("pytorch", "mark_modules"),
    "torch._dynamo.eval_frame": ("pytorch", "hide_from_compiler"),
    "torch._inductor.async_compile": ("pytorch", "mark_kernels"),
    "torch._inductor.codecache": ("pytorch", "mark_kernels"),
    "transformers.generation.utils": ("pytorch", "mark_generation"),
    "onnxruntime": ("onnxruntime", "mark_sessions"),
    "ai_edge_litert.interpreter": ("tflite", "mark_interpreters"),
    "tensorflow.lite.python.interpreter": ("tflite", "mark_interpreters"),
    "tflite_runtime.interpreter": ("tflite", "mark_interpreters"),
}


def adapt(module: ModuleType, adapter: str, function: str) -> None:
    try:
        getattr(__import__(f"_opstat_adapters.{adapter}", fromlist=[function]), function)(module)
    except Exception as error:  # the program must run on, whatever this version is like
        print(f"opstat: {module.__name__} is not marked in full: {error}", file=sys.stderr)


class Watcher:
    """A finder that leaves the finding to the others."""

    def __init__(self) -> None:
        adapters = os.environ.get("OPSTAT_ADAPTERS") or "auto"
        self.watched = {
            name: how for name, how in WATCHED.items() if adapters == "auto" or how[0] in adapters
        }
        self.asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.watched or name in self.asking:
            return None
        self.asking.add(name)  # another finder may do as this one does
        try:
            finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self.asking.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = Loader(spec, *self.watched[name])  # type: ignore[assignment]
        return spec


class Loader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec, adapter: str, function: str) -> None:
        self.spec, self.original, self.adapter, self.function = spec, spec.loader, adapter, function

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "original"), name)

    def exec_module(self, module: ModuleType) -> None:
        loader: Any = self.original
        module.__loader__ = self.spec.loader = loader
        loader.exec_module(module)
        adapt(module, self.adapter, self.function)
