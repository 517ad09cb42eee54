"""Says which calls of PyTorch's modules are inferences, in which phase, and of how many tokens.

A call of a model is an inference. So is a call of its encoder from outside any module, which is how
transformers' generate() runs Whisper or T5 before the first step.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from . import native
from .module_names import Known, known

INPUTS = ("decoder_input_ids", "decoder_inputs_embeds", "input_ids", "inputs_embeds")


class Generation:
    """One call of transformers' generate()."""

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        self.model = model
        self.steps = 0
        settings = options.get("generation_config") or getattr(model, "generation_config", None)
        self.beams, self.chunk = (
            options.get(key) or getattr(settings, key, None)
            for key in ("num_beams", "prefill_chunk_size")
        )

    def describe_step(self, sequences: int, tokens: int, has_cache: bool) -> tuple[bytes, int]:
        self.steps += 1
        if isinstance(self.beams, int) and self.beams > 1:
            sequences //= self.beams
        if self.steps == 1 or (self.chunk and tokens > 1):
            return b"prefill", sequences * tokens
        if not has_cache:  # each step gets all the tokens again
            return b"decode", sequences
        if tokens > 1:
            native.note("The tokens of decode include guessed ones that were then rejected.")
        return b"decode", sequences * tokens


class Thread(threading.local):
    phase = b""  # that this adapter has set
    generation: Generation | None = None  # the innermost
    depth = 0  # of inferences
    outermost: Known | None = None


thread = Thread()
# The threads whose modules' calls need nothing at all, since their inference is to have no ops.
skipping: set[int] = set()
os.register_at_fork(after_in_child=skipping.clear)


def note_generating_model() -> None:
    """What generate() steps is a model, even if it is a part of another, as under PEFT."""
    if thread.generation and (module := known.get(id(thread.generation.model))):
        module.is_model = True


def size_of(kwargs: dict[str, Any]) -> tuple[int, int]:
    """The sequences of a call in transformers' style, and the tokens of each."""
    for key in INPUTS:
        given: Any = kwargs.get(key)
        # A subclass would see the question, and a nested tensor has no shape.
        is_plain = type(given) is sys.modules["torch"].Tensor and not given.is_nested
        shape: Any = given.shape if is_plain else ()
        # A tracer's sizes are no plain numbers.
        if len(shape) > 1 and type(shape[0]) is type(shape[1]) is int:
            return shape[0], shape[1]
    return 0, 0


def elements_of(given: Any) -> int:
    size = given.numel() if type(given) is sys.modules["torch"].Tensor else 0
    return size if type(size) is int else 0


def describe_step(kwargs: dict[str, Any]) -> tuple[bytes, int]:
    """The phase and the tokens of a model's call."""
    sequences, tokens = size_of(kwargs)
    if thread.generation:
        has_cache = kwargs.get("past_key_values") is not None
        return thread.generation.describe_step(sequences, tokens, has_cache)
    if not tokens or "past_key_values" not in kwargs:
        return b"", sequences * tokens
    return b"prefill" if tokens > 1 else b"decode", sequences * tokens


def begin(module: Known, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes | None:
    """For a model or an encoder. Unless it returns None, end() must get what it returns."""
    if not module.is_model and native.in_call() and not thread.generation:
        return None
    outer = thread.phase
    if module.is_model:
        phase, tokens = (outer, 0) if outer else describe_step(kwargs)
    else:
        sequences, tokens = size_of(kwargs)
        phase, tokens = b"encoder", 0 if outer == b"encoder" else sequences * tokens
    if phase != outer and (outer or not native.in_phase()):  # the program's own phase stays
        thread.phase = phase
        native.phase(phase)
    native.follow_request()
    size = tokens or (elements_of(args[0]) if args and native.has_budget else 0)
    marks_ops = native.inference_begin(module.op, phase, tokens, size, not module.has_run)
    thread.depth += 1
    if thread.depth == 1:
        thread.outermost = module
        if not marks_ops and not module.has_telling_parts:
            skipping.add(threading.get_ident())
    elif thread.outermost and (tokens or phase != outer):
        thread.outermost.has_telling_parts = True
    module.has_run = True
    return outer


def end(outer: bytes, has_returned: bool) -> None:
    thread.depth -= 1
    skipping.discard(threading.get_ident())
    native.inference_end(has_returned and thread.depth == 0)
    if thread.phase != outer:
        thread.phase = outer
        native.phase(outer)
