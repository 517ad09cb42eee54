"""micro.py LIBRARY PROFILER INVOKES MODEL...: runs models in turn on TFLite Micro's wheel.

The wheel's Python class takes no profiler, but its library exports the C++ interpreter, which does.
LIBRARY is micro_profilers.cpp. PROFILER is `listing`, `opstat`, `ending` (which also calls
end_inference) or `around` (which has an event of its own around each Invoke).
"""

import ctypes as c
import json
import sys

import numpy as np
from tflite_micro.python.tflite_micro import _runtime
from tflite_models import build, schema

RUNTIME = c.CDLL(_runtime.__file__)
PROFILERS = c.CDLL(sys.argv[1])
INTERPRETER = "_ZN6tflite5micro16MicroInterpreter"
CONSTRUCTOR = (
    "C1EPKNS_5ModelERKNS0_15MicroOpResolverEPhmPNS0_22MicroResourceVariablesE"
    "PNS0_22MicroProfilerInterfaceEb"
)
ARENA_BYTES = 1 << 20
kept: list[object] = []  # memory that the interpreters use
tags = []
list_tag = c.CFUNCTYPE(None, c.c_char_p)(lambda tag: tags.append(tag.decode()))


def pointer_from(function, *arguments):
    function.restype = c.c_void_p
    return c.c_void_p(function(*arguments))


def room(size):
    memory = np.zeros(size, np.uint8)
    kept.append(memory)
    return c.c_void_p(memory.ctypes.data)


def opstat_profiler(tables):
    model = pointer_from(PROFILERS.new_model)
    for node in tables.subgraphs[0].operators:
        code = tables.operatorCodes[node.opcodeIndex]
        PROFILERS.add_node(model, code.builtinCode, (code.customCode or "").encode())
    return pointer_from(PROFILERS.new_opstat, model)


class Interpreter:
    def __init__(self, name, how):
        tables, file = build(name)
        self.how, self.graph = how, tables.subgraphs[0]
        if how == "listing":
            self.profiler = pointer_from(PROFILERS.new_listing, list_tag)
        else:
            self.profiler = opstat_profiler(tables)
        copy, resolver, self.this = room(len(file)), room(1 << 16), room(1 << 12)
        c.memmove(copy, file, len(file))
        model = c.c_void_p(copy.value + int.from_bytes(file[:4], "little"))
        RUNTIME["_ZN6tflite17PythonOpsResolverC1Ev"](resolver)
        arena = room(ARENA_BYTES), c.c_size_t(ARENA_BYTES)
        self.call(CONSTRUCTOR, model, resolver, *arena, None, self.profiler, True)
        assert self.call("15AllocateTensorsEv") == 0

    def call(self, method, *arguments):
        return RUNTIME[INTERPRETER + method](self.this, *arguments)

    def values(self, index):
        """A TfLiteEvalTensor starts with the address of its data."""
        tensor = pointer_from(RUNTIME[INTERPRETER + "9GetTensorEii"], self.this, index, 0)
        data = c.cast(tensor, c.POINTER(c.POINTER(c.c_float))).contents
        return np.ctypeslib.as_array(data, self.graph.tensors[index].shape)

    def invoke(self, seed):
        """Returns the output, or None if it stopped early."""
        given = self.values(0)
        given[:] = np.random.default_rng(seed).normal(size=given.shape)
        if self.how == "around":
            event = PROFILERS.begin_event(self.profiler, b"Invoke")
        status = self.call("6InvokeEv")
        if self.how == "around":
            PROFILERS.end_event(self.profiler, event)
        if self.how == "ending":
            PROFILERS.end_inference(self.profiler)
        return None if status else self.values(self.graph.outputs[0]).ravel().tolist()


def main(how, invokes, *names):
    codes = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    words = [codes.get(code, "").encode() for code in range(max(codes) + 1)]
    PROFILERS.name_builtins((c.c_char_p * len(words))(*words), len(words))
    interpreters = [Interpreter(name, how) for name in names]
    outputs, events = [], []
    for seed in range(int(invokes)):
        for interpreter in interpreters:
            outputs.append(interpreter.invoke(seed))
            events.append(tags.copy())
            tags.clear()
    print(json.dumps({"outputs": outputs, "events": events}))


main(*sys.argv[2:])
