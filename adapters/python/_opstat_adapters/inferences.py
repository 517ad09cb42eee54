"""Says which calls of PyTorch's modules are inferences, in which phase, and of how many tokens.

A call of a model is an inference. So is a call of its encoder from outside any module, which is how
transformers' generate() runs Whisper or T5 before the first step.
"""

from __future__ import annotations

import sys
import threading
from typing import Any

from . import native
from .module_names import Known

INPUTS = ("decoder_input_ids", "decoder_inputs_embeds", "input_ids", "inputs_embeds")


class Thread(threading.local):
    phase = b""  # that this adapter has set
    steps: int | None = None  # of the innermost generate() so far


thread = Thread()


def size_of(kwargs: dict[str, Any]) -> tuple[int, int]:
    """The sequences of a call in transformers' style, and the tokens of each."""
    for key in INPUTS:
        given: Any = kwargs.get(key)
        # A subclass would see the question, and a nested tensor has no shape.
        is_plain = type(given) is sys.modules["torch"].Tensor and not given.is_nested
        shape = given.shape if is_plain else ()
        # A tracer's sizes are no plain numbers.
        if len(shape) > 1 and type(shape[0]) is type(shape[1]) is int:
            return shape[0], shape[1]
    return 0, 0


def describe_step(kwargs: dict[str, Any]) -> tuple[bytes, int]:
    """The phase and the tokens of a model's call."""
    sequences, tokens = size_of(kwargs)
    is_first = thread.steps == 0
    if thread.steps is not None:
        thread.steps += 1
    elif not tokens or "past_key_values" not in kwargs:
        return b"", sequences * tokens
    if kwargs.get("past_key_values") is None and thread.steps is not None and not is_first:
        return b"decode", sequences  # with no cache, each step gets all the tokens again
    return b"prefill" if is_first or tokens > 1 else b"decode", sequences * tokens


def begin(module: Known, kwargs: dict[str, Any]) -> bytes | None:
    """For a model or an encoder. Unless it returns None, end() must get what it returns."""
    if not module.is_model and native.in_call() and thread.steps is None:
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
    native.inference_begin(not module.has_run)
    module.has_run = True
    native.tokens(tokens)
    return outer


def end(outer: bytes) -> None:
    native.inference_end()
    if thread.phase != outer:
        thread.phase = outer
        native.phase(outer)


# What runs around a model, and is not for torch.compile to compile.
OWN_FUNCTIONS = (size_of, describe_step, begin, end, native.follow_request)
