"""onnx_cases.py CASE: small programs, each with one thing that is hard for an adapter."""

import os
import resource
import sys
import threading

import numpy as np
import onnx.parser
import onnxruntime


def session_of(text):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + text)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, onnxruntime.get_available_providers()[::-1]
    )


def ones(*sizes):
    return np.ones(sizes, np.float32)


def convolution():
    return session_of(
        "m (float[1,3,8,8] x, float[N,3,3,3] w) => (float[1,N,6,6] y) { [Conv_0] y = Conv(x, w) }"
    )


def convolve(session, channels=4, options=None):
    return session.run(None, {"x": ones(1, 3, 8, 8), "w": ones(channels, 3, 3, 3)}, options)


def same_names():
    first, second = convolution(), convolution()
    for _ in range(3):
        convolve(first), convolve(second, 8, onnxruntime.RunOptions())
    del second
    for _ in range(20):  # the second, loaded again and again
        convolve(convolution(), 8)


def many_calls():
    """Two million calls. Prints the peak memory in KB after a tenth of them, and after all."""
    nodes = " ".join(f"[n{i}] x{i + 1} = Neg(x{i})" for i in range(200))
    session = session_of(f"m (float[1] x0) => (float[1] x200) {{ {nodes} }}")
    for runs in (1000, 9000):
        for _ in range(runs):
            session.run(None, {"x0": ones(1)})
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def save_products():
    """With the inputs and the output of all-MiniLM-L6-v2, but quick to load under Callgrind."""
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["": 18]>
        m (int64[1,128] input_ids, int64[1,128] attention_mask, int64[1,128] token_type_ids)
        => (float[1,384] last_hidden_state) {
          x = Cast<to=1>(input_ids)
          [up] y = MatMul(x, u)
          [down] last_hidden_state = MatMul(y, d) }"""
    )
    for name, weights in (("u", ones(128, 1536)), ("d", ones(1536, 384))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, "products.onnx")


def quantise():
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(sys.argv[2], sys.argv[3])


def work():
    """Each model has one node, and all optimisations."""

    def run(node, inputs, result="float", **weights):
        types = {"float32": "float"}
        listed = (
            f"{types.get(each.dtype.name, each.dtype.name)}{list(each.shape) or ''} {name}"
            for name, each in inputs.items()
        )
        model = onnx.parser.parse_model(
            '<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1]>'
            f"m ({','.join(listed)}) => ({result}[] y) {{ {node} }}"
        )
        model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights.values(), weights))
        onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)

    def of(kind, *sizes):
        return np.ones(sizes, kind)

    scales = {"s": ones(), "z": of("uint8"), "q": np.zeros((), "int8")}
    tokens = {"x": ones(1, 5, 64)}
    run("y = Conv<strides=[2,2]>(x, w)", {"x": ones(1, 16, 10, 10)}, w=ones(32, 16, 1, 1))
    for node, given, weights in (
        ("QLinearMatMul", of("uint8", 5, 8), of("int8", 8, 16)),
        ("QLinearConv", of("uint8", 1, 8, 9, 9), of("int8", 16, 8, 3, 3)),
    ):
        run(f"y = {node}(x, s, z, w, s, q, s, z)", {"x": given}, "uint8", w=weights, **scales)
    run(
        "y = com.microsoft.MatMulNBits<K=64, N=48, bits=4, block_size=32>(x, w, s)",
        tokens,
        w=of("uint8", 48, 2, 16),
        s=ones(96),
    )
    run("y = com.microsoft.Attention<num_heads=4>(x, w, b)", tokens, w=ones(64, 192), b=ones(192))
    run(
        "y = com.microsoft.MultiHeadAttention<num_heads=4>(x, k, v)",
        {**tokens, "k": ones(1, 7, 64), "v": ones(1, 7, 64)},
    )
    step = {"x": ones(1, 1, 64), "k": ones(1, 1, 32), "past": ones(1, 2, 7, 16)}
    run(
        "y, a, b = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>"
        "(x, k, k, past, past, last, all)",
        {**step, "last": np.array([7], "int32"), "all": np.array(8, "int32")},
    )
    run("y = Expand(x, sizes)", {"x": ones(1), "sizes": np.array([9])})


def subgraph():
    session = session_of(
        """m (int64 n, bool go, float[2] x) => (float[2] y) {
             [loop] y = Loop(n, go, x) <
               body = b (int64 i, bool c, float[2] a) => (bool d, float[2] z) {
               [keep] d = Identity(c)  [negate] z = Neg(a) }> }"""
    )
    for _ in range(2):
        session.run(None, {"n": np.array(5), "go": np.array(True), "x": ones(2)})


def ways_to_run():
    """A run that fails, one with bound inputs, one with new providers, and 100 on two threads."""
    session = convolution()
    try:
        session.run(None, {"x": ones(1, 3, 8, 8), "w": ones(4, 3, 3)})
    except Exception as error:
        print(type(error).__name__)
    binding = session.io_binding()
    binding.bind_cpu_input("x", ones(1, 3, 8, 8))
    binding.bind_cpu_input("w", ones(4, 3, 3, 3))
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    del binding
    session.set_providers(session.get_providers())
    convolve(session)
    threads = [
        threading.Thread(target=lambda: [convolve(session) for _ in range(100)]) for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def own_provider():
    options = onnxruntime.SessionOptions()
    options.add_provider(
        "AzureExecutionProvider", {}
    )  # the wheel's only other; it takes no node here
    print(onnxruntime.InferenceSession(sys.argv[2], options).get_providers())


def forked():
    session = convolution()
    convolve(session)
    if os.fork() == 0:
        for _ in range(5):
            convolve(session)
        os._exit(0)
    os.wait()


globals()[sys.argv[1]]()
