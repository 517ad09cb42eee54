"""Small TFLite models. Tensor 0 of a main graph is its input."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

TYPES = {"float32": "FLOAT32", "int32": "INT32", "int8": "INT8", "bool": "BOOL"}


def made(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


class Graph:
    def __init__(self, model):
        self.model = model
        self.table = made("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        model.subgraphs.append(self.table)

    def tensor(self, shape, dtype="float32"):
        tensor = made("Tensor", shape=list(shape), type=getattr(schema.TensorType, TYPES[dtype]))
        tensor.name = f"tensor{len(self.table.tensors)}"
        if dtype == "int8":
            tensor.quantization = made("QuantizationParameters", scale=[0.05], zeroPoint=[0])
        self.table.tensors.append(tensor)
        return len(self.table.tensors) - 1

    def input(self, shape, dtype="float32"):
        self.table.inputs.append(self.tensor(shape, dtype))
        return self.table.inputs[-1]

    def constant(self, values):
        index = self.tensor(values.shape, values.dtype.name)
        self.table.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(made("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def node(self, kind, inputs, outputs, options=None, **fields):
        """The last node's outputs are the graph's."""
        code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        entry = made("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        node = made("Operator", opcodeIndex=len(self.model.operatorCodes), inputs=inputs)
        node.outputs = self.table.outputs = outputs
        if code == schema.BuiltinOperator.CUSTOM:
            entry.customCode, node.customOptions = kind, list(flexbuffers.Dumps(fields))
        elif options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            node.builtinOptions = made(options, **fields)
        self.model.operatorCodes.append(entry)
        self.table.operators.append(node)
        return outputs[0]


def classifier(model, width=8):
    """Its first node's type comes again in the middle."""
    random = np.random.default_rng(1)
    net = Graph(model)

    def weights(*shape):
        return net.constant(random.normal(0, 0.2, shape).astype("float32"))

    def convolve(x, channels, size, stride):
        inputs = [x, weights(width, 3, 3, channels), weights(width)]
        output = net.tensor([1, size, size, width])
        return net.node(
            "CONV_2D", inputs, [output], "Conv2DOptions", strideW=stride, strideH=stride
        )

    stem = convolve(net.input([1, 16, 16, 3]), 3, 8, 2)
    x = net.node("RELU", [stem], [net.tensor([1, 8, 8, width])])
    x = convolve(x, width, 8, 1)
    x = net.node("ADD", [x, stem], [net.tensor([1, 8, 8, width])], "AddOptions")
    inputs = [x, weights(10, 64 * width), weights(10)]
    x = net.node("FULLY_CONNECTED", inputs, [net.tensor([1, 10])], "FullyConnectedOptions")
    net.node("SOFTMAX", [x], [net.tensor([1, 10])], "SoftmaxOptions", beta=1.0)


def wide(model):
    classifier(model, 16)


def split(model):
    """XNNPACK takes all but the node in the middle."""
    random = np.random.default_rng(1)
    net = Graph(model)

    def convolve(x, channels, width):
        weights = (random.normal(0, 0.1, shape) for shape in ((width, 3, 3, channels), (width,)))
        inputs = [x, *(net.constant(each.astype("float32")) for each in weights)]
        output = net.tensor([1, 96, 96, width])
        return net.node("CONV_2D", inputs, [output], "Conv2DOptions", strideW=1, strideH=1)

    x = convolve(convolve(net.input([1, 96, 96, 3]), 3, 64), 64, 64)
    kind, options = "LOCAL_RESPONSE_NORMALIZATION", "LocalResponseNormalizationOptions"
    x = net.node(kind, [x], [net.tensor([1, 96, 96, 64])], options, bias=1.0, alpha=0.1, beta=1.0)
    inputs = [convolve(x, 64, 8), net.constant(np.array([1, 2], "int32"))]
    x = net.node("MEAN", inputs, [net.tensor([1, 8])], "ReducerOptions")
    net.node("SOFTMAX", [x], [net.tensor([1, 8])], "SoftmaxOptions", beta=1.0)


def loop(model):
    """Doubles its input three times, in a WHILE."""
    main, condition, body = Graph(model), Graph(model), Graph(model)

    def add(graph, *inputs, shape=(4,)):
        return graph.node("ADD", list(inputs), [graph.tensor(shape)], "AddOptions")

    def number(graph, value):
        return graph.constant(np.array([value], "float32"))

    x = main.input([4])
    inputs, outputs = [add(main, x, x), number(main, 0)], [main.tensor([4]), main.tensor([1])]
    x = main.node(
        "WHILE", inputs, outputs, "WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2
    )
    add(main, x, x)

    condition.input([4])
    inputs = [condition.input([1]), number(condition, 3)]
    condition.node("LESS", inputs, [condition.tensor([1], "bool")])

    x, turn = body.input([4]), body.input([1])
    body.table.outputs = [add(body, x, x), add(body, turn, number(body, 1), shape=[1])]


def stream(model):
    """Its buffer stops every second Invoke."""
    net = Graph(model)
    x = net.node("QUANTIZE", [net.input([1, 1, 1, 4])], [net.tensor([1, 1, 1, 4], "int8")])
    x = net.node("CIRCULAR_BUFFER", [x], [net.tensor([1, 2, 1, 4], "int8")], cycles_max=2)
    net.node("DEQUANTIZE", [x], [net.tensor([1, 2, 1, 4])])


def build(name):
    """Returns the model's tables, and its file's bytes."""
    model = made("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[made("Buffer")])
    {make.__name__: make for make in (classifier, wide, split, loop, stream)}[name](model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return model, bytes(builder.Output())
