"""Names PyTorch's modules by their paths in the model, and keeps nothing in the modules."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from types import FrameType
from typing import Any

from . import native

PARAMETERS = (
    "in_channels out_channels kernel_size stride padding dilation groups in_features out_features"
).split()


class Known:
    __slots__ = ("has_run", "is_model", "name", "op", "reference")

    def __init__(self, module: Any, name: str, is_model: bool) -> None:
        kind = type(module).__name__
        compiled = kind == "OptimizedModule"
        self.name = name
        self.op = native.define(
            name,
            getattr(module, "original_name", kind) if is_script(module) else kind,
            native.OPAQUE if compiled else native.LAYER,
        )
        self.is_model = is_model
        self.has_run = False
        # Called as the module dies, before its id can be another's.
        self.reference = weakref.ref(
            module, lambda _, key=id(module), drop=known.pop: drop(key, None)
        )  # type: ignore[misc]
        for key in PARAMETERS:
            value = vars(module).get(key)
            if isinstance(value, (int, str, tuple)):
                native.detail(self.op, key, str(value))


class Model:
    """The names that one model has taken."""

    def __init__(self, root: Any, structure: int, prefix: str, title: str) -> None:
        self.root = weakref.ref(root)
        self.structure, self.prefix, self.title = structure, prefix, title


known: dict[int, Known] = {}
models: list[Model] = []
taken: set[str] = set()
lock = threading.RLock()
os.register_at_fork(after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]


def is_script(module: Any) -> bool:
    return "ScriptModule" in type(module).__name__ or "TracedModule" in type(module).__name__


def without_wrapper(path: str) -> str:
    return ".".join(part for part in path.split(".") if part != "_orig_mod")


def claim(root: Any, title: str, paths: list[str]) -> Model:
    """A model whose paths another has taken gets a prefix, unless it is that one loaded again."""
    structure = hash((title, *paths, *(tuple(each.shape) for each in root.parameters())))
    for model in models:
        if model.structure == structure and model.root() is None:
            model.root = weakref.ref(root)
            return model
    if title in taken:
        title = f"{title}#{len(models) + 1}"
    prefix = "" if taken.isdisjoint(paths) else f"{title}/"
    taken.update([title, *(prefix + path for path in paths)])
    models.append(Model(root, structure, prefix, title))
    return models[-1]


def learn_model(root: Any) -> None:
    inner = vars(root).get("_modules", {}).get("_orig_mod", root)
    title = getattr(inner, "original_name", "") if is_script(inner) else type(inner).__name__
    # A transform or a loss has no state, and running it is no inference.
    is_model = (
        is_script(inner)
        or any(True for _ in root.parameters())
        or any(True for _ in root.buffers())
    )
    children = [(without_wrapper(path), module) for path, module in root.named_modules() if path]
    if id(inner) in known and inner is not root:  # it has run before it was compiled
        known[id(root)] = Known(root, known[id(inner)].name, is_model)
        return
    paths = [path for path, _ in children if path]
    model = claim(root, title, paths) if is_model else Model(root, 0, f"{title}/", title)
    known[id(root)] = Known(root, model.title, is_model)
    for path, module in children:
        known[id(module)] = Known(module, model.prefix + path if path else model.title, False)


def callers(base: type) -> list[Any]:
    """The modules whose methods are running on this thread, innermost first."""
    found = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_argcount and frame.f_code.co_varnames[0] == "self":
            owner = frame.f_locals.get("self")
            if isinstance(owner, base) and "_modules" in vars(owner):
                found.append(owner)
        frame = frame.f_back
    return found


def learn(module: Any, base: type) -> Known:
    with lock:
        outer = [each for each in callers(base) if each is not module]
        # As in model.generate(), which calls the model's parts without calling the model.
        for owner in reversed(outer):
            if id(module) not in known and id(owner) not in known:
                learn_model(owner)
        if id(module) in known:
            return known[id(module)]
        if not outer:
            learn_model(module)
            return known[id(module)]
        # Added later, or made inside a forward.
        parent = known[id(outer[0])]
        path = next(
            (path for path, each in outer[0].named_modules() if each is module),
            type(module).__name__,
        )
        known[id(module)] = Known(module, f"{parent.name}.{without_wrapper(path)}", False)
        return known[id(module)]
