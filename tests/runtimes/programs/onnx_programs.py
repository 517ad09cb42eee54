"""Varied uses of ONNX Runtime, each of which returns what opstat must not change."""

import collections
import json
import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import each_case
import numpy as np
import onnx.parser
import onnxruntime
from each_case import case, failure_of

profiled = None  # the sessions, while the runtime's profiler is wanted
PRODUCT = "m (float[N,4] x, float[4,2] w) => (float[N,2] y) { [product] y = MatMul(x, w) }"
GOOD = {"x": np.ones((3, 4), np.float32), "w": np.ones((4, 2), np.float32)}


def session_of(text, **settings):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + text)
    options = onnxruntime.SessionOptions()
    options.enable_profiling = profiled is not None
    for key, setting in {"log_severity_level": 4, "intra_op_num_threads": 2, **settings}.items():
        setattr(options, key, setting)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    if profiled is not None:
        profiled.append(session)
    return session


def after_failures(*arguments, **settings):
    session = session_of(PRODUCT, **settings)
    failures = {failure_of(session.run, *arguments) for _ in range(70)}
    return failures, [session.run(None, GOOD) for _ in range(5)]


@case
def rejected_shapes():
    return after_failures(None, GOOD | {"x": np.ones((3, 5), np.float32)})


@case
def rejected_types():
    return after_failures(None, GOOD | {"x": np.ones((3, 4))})


@case
def rejected_outputs():
    return after_failures(["z"], GOOD)


@case
def rejected_while_others_run():
    session = session_of(PRODUCT)

    def serve(number):
        return failure_of(session.run, ["z"], GOOD) if number % 2 else session.run(None, GOOD)

    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(serve, range(600)))


@case
def terminated():
    options = onnxruntime.RunOptions()
    options.terminate, options.log_severity_level = True, 4
    return after_failures(None, GOOD, options)


@case
def failing_kernel():
    session = session_of("m (float[3] x, int64 i) => (float y) { [pick] y = Gather(x, i) }")
    inputs = [{"x": np.ones(3, np.float32), "i": np.array(index)} for index in (9, 1)]
    return [(failure_of(session.run, None, inputs[0]), session.run(None, inputs[1])) for _ in "12"]


@case
def varying_shapes():
    session = session_of(PRODUCT)
    return [session.run(None, GOOD | {"x": np.ones((n, 4), np.float32)}) for n in range(20)]


@case
def branches():
    session = session_of(
        """m (bool c, float[2] x) => (float[2] y) { [choose] y = If(c) <
             then_branch = a () => (float[2] p) { [negate] p = Neg(x) },
             else_branch = b () => (float[2] q) { [squash] q = Tanh(x) }> }"""
    )
    return [session.run(None, {"c": np.array(n > 1), "x": GOOD["w"][0]}) for n in range(5)]


@case
def bound_inputs():
    session = session_of(PRODUCT)
    binding = session.io_binding()
    for name, value in GOOD.items():
        binding.bind_cpu_input(name, value)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


@case
def asynchronous():
    session, answers = session_of(PRODUCT), queue.Queue()

    def run(inputs):
        session.run_async(["y"], inputs, lambda outputs, _, error: answers.put((outputs, error)), 0)
        return answers.get()

    return [run(GOOD | {"x": np.ones((3, 5), np.float32)}) for _ in range(70)], run(GOOD)


@case
def parallel_executor():
    return after_failures(["z"], GOOD, execution_mode=onnxruntime.ExecutionMode.ORT_PARALLEL)


@case
def own_profiler_and_providers():
    session = session_of(PRODUCT, enable_profiling=True)
    session.run(None, GOOD)
    return session.get_providers(), onnxruntime.get_available_providers()


@case
def own_profiler_that_ends():
    session = session_of(PRODUCT, enable_profiling=True)
    session.run(None, GOOD)
    nodes = None if profiled else nodes_of(session)
    return nodes, session.run(None, GOOD)


def nodes_of(session):
    events = json.loads(Path(session.end_profiling()).read_text())
    return [each["name"].removesuffix("_kernel_time") for each in events if each["cat"] == "Node"]


def with_profiler(run):
    global profiled
    profiled = []
    run()
    return collections.Counter(name for session in profiled for name in nodes_of(session))


each_case.run(with_profiler)
