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
