"""Names PyTorch's modules by their paths in the model, and keeps nothing in the modules."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from . import native

PARAMETERS = ("kernel_size", "stride", "padding", "dilation", "groups")
PARAMETERS_OF_SIZE = ("in_channels", "out_channels", "in_features", "out_features")


class Known:
    __slots__ = (
        "has_run",
        "has_telling_parts",
        "is_encoder",
        "is_model",
        "name",
        "op",
        "reference",
        "root",
    )

    def __init__(self, module: Any, name: str, root: Any, is_model: bool = False) -> None:
        kind = kind_of(module)
        self.name = name
        self.op = native.define(
            name, kind, native.OPAQUE if kind == "OptimizedModule" else native.LAYER
        )
        self.root = weakref.ref(root)
        self.is_model = is_model
        self.is_encoder = module is not root and name.lower().endswith("encoder")
        self.has_run = False
        self.has_telling_parts = False  # which give its inferences a phase or their tokens
        # Called as the module dies, before its id can be another's.
        self.reference = weakref.ref(module, functools.partial(known.pop, id(module)))
        for key in PARAMETERS_OF_SIZE + PARAMETERS:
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


def forget_all() -> None:
    """After a block of opstat.profile(), so that the next block's model gets plain names."""
    with lock:
        known.clear()
        models.clear()
        taken.clear()


def is_script(module: Any) -> bool:
    return "ScriptModule" in type(module).__name__ or "TracedModule" in type(module).__name__


def kind_of(module: Any) -> str:
    kind = type(module).__name__
    return str(getattr(module, "original_name", kind)) if is_script(module) else kind


def has_state(module: Any) -> bool:
    """A transform or a loss has none, and running it is no inference."""
    return is_script(module) or any(
        True for _ in itertools.chain(module.parameters(), module.buffers())
    )


def without_wrapper(path: str) -> str:
    return ".".join(part for part in path.split(".") if part != "_orig_mod")


def claim(root: Any, title: str, paths: list[str]) -> Model:
    """A model whose paths another has taken gets a prefix, unless it is that one loaded again."""
    lazy = sys.modules["torch"].nn.UninitializedParameter  # which has no shape until its first call
    shapes = (tuple(each.shape) for each in root.parameters() if not isinstance(each, lazy))
    structure = hash((title, *paths, *shapes))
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
    inner = root._modules["_orig_mod"] if kind_of(root) == "OptimizedModule" else root
    title, is_model = kind_of(inner), has_state(inner)
    if id(inner) in known and inner is not root:  # it has run before it was compiled
        known[id(root)] = Known(root, known[id(inner)].name, root, is_model)
        return
    children = [(without_wrapper(path), module) for path, module in root.named_modules() if path]
    inside = {id(module) for _, module in children}

    def is_anothers(module: Any) -> bool:
        """A shared backbone keeps its names. A part that ran before its model takes the model's."""
        owner = known[id(module)].root() if id(module) in known else None
        return owner is not None and id(owner) not in inside

    has_run = bool(inside) and inside <= known.keys()  # as a slice of a Sequential has
    children = [(path, module) for path, module in children if not is_anothers(module)]
    paths = [path for path, _ in children if path]
    model = claim(root, title, paths) if is_model else Model(root, 0, f"{title}/", title)
    known[id(root)] = Known(root, model.title, root, is_model)
    known[id(root)].has_run = has_run
    for path, module in children:
        known[id(module)] = Known(module, model.prefix + path if path else model.title, root)


def methods() -> Iterator[FrameType]:
    """Those that are running on this thread, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_argcount and frame.f_code.co_varnames[0] == "self":
            yield frame
        frame = frame.f_back


def learn(module: Any, base: type, wrapper: CodeType) -> Known:
    """`wrapper` is the code that marks a module's call, and that has called this."""
    # Before Python 3.13, reading a frame's locals keeps them all alive until it returns. The
    # wrapper's are alive anyway; the program's are read only for a module with weights, once.
    callers = (frame.f_locals["self"] for frame in methods() if frame.f_code is wrapper)
    parent = next((each for each in callers if id(each) in known), None)
    with lock:
        if parent is not None:  # it was added later, or made inside a forward
            paths = (path for path, each in parent.named_modules() if each is module)
            name = f"{known[id(parent)].name}.{without_wrapper(next(paths, kind_of(module)))}"
            known[id(module)] = Known(module, name, parent)
        elif has_state(module) and not any(id(each) in known for each in module.modules()):
            # As in model.generate(), which calls the model's parts without calling the model.
            for owner in reversed([frame.f_locals.get("self") for frame in methods()]):
                is_new = (
                    isinstance(owner, base) and "_modules" in vars(owner) and id(owner) not in known
                )
                if is_new and id(module) not in known:
                    learn_model(owner)
        if id(module) not in known:
            learn_model(module)
        return known[id(module)]
