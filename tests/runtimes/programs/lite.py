"""Runs TFLite models with LiteRT: lite.py xnnpack|builtin THREADS INVOKES MODEL...

It prints the outputs, and the nodes as the interpreter lists them.
"""

import json
import sys

import numpy as np
import tflite_models
from ai_edge_litert import interpreter as runtime


def run(name, kernels, threads, invokes):
    resolver = "AUTO" if kernels == "xnnpack" else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    interpreter = runtime.Interpreter(
        model_content=tflite_models.build(name)[1],
        num_threads=threads,
        experimental_op_resolver_type=runtime.OpResolverType[resolver],
    )
    interpreter.allocate_tensors()
    given, wanted = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    random = np.random.default_rng(2)
    outputs = []
    for _ in range(invokes):
        interpreter.set_tensor(given["index"], random.normal(size=given["shape"]).astype("float32"))
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(wanted["index"]).flatten().tolist())
    names = {tensor["index"]: tensor["name"] for tensor in interpreter.get_tensor_details()}
    nodes = [
        (f"[{', '.join(names[each] for each in node['outputs'])}]:{node['index']}", node["op_name"])
        for node in interpreter._get_ops_details()
    ]
    return {"outputs": outputs, "nodes": nodes}


kernels, threads, invokes, *models = sys.argv[1:]
print(json.dumps([run(name, kernels, int(threads), int(invokes)) for name in models]))
