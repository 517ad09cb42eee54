"""profiled.py CASE [MODEL]: opstat.profile() round models that have already run.

Each case checks what it can itself. A test may also import this file for its models.
"""

import ctypes
import json
import os
import select
import signal
import sys
import threading
import warnings

warnings.filterwarnings("ignore", "These rows have no limits")


def convolutions():
    import torch

    torch.set_num_threads(2)
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(32, 32, 3, padding=1), torch.nn.ReLU(), torch.nn.Linear(64, 64)]
    model, image = torch.nn.Sequential(*layers).eval(), torch.rand(4, 32, 64, 64)
    return torch.no_grad()(lambda: model(image))


def llama(path):
    from llama_cpp import Llama

    model = Llama(path, n_threads=2, n_threads_batch=2, verbose=False)

    def complete():
        model.reset()
        return model("The capital of France is", max_tokens=8, temperature=0)["choices"][0]["text"]

    return complete


def calls(profile, **options):
    return {row["name"]: row["calls"] for row in profile.ops(**options)}


def slots_that_lead_to_opstat():
    """The words of other libraries' data that point into the adapters' code."""
    import numpy

    with open("/proc/self/maps") as file:
        lines = [line.split() for line in file if ".so" in line]
    maps = [([int(end, 16) for end in line[0].split("-")], line[1], line[-1]) for line in lines]
    ((low, high),) = (ends for ends, mode, path in maps if "x" in mode and "opstat-ad" in path)
    at_load = ctypes.cast(ctypes.CDLL(None)["__gmon_start__"], ctypes.c_void_p).value  # runs once
    count = 0
    for (start, end), mode, path in maps:
        if mode[0] == "r" and "x" not in mode and ("libtorch_cpu" in path or "libggml" in path):
            words = numpy.frombuffer((ctypes.c_char * (end - start)).from_address(start), "u8")
            count += int(((words >= low) & (words < high) & (words != at_load)).sum())
    return count


def unchanged(times, path=None):
    """For `opstat run`."""
    infer = llama(path) if path else convolutions()
    for _ in range(int(times)):
        infer()


def pytorch():
    import opstat
    import torch

    infer = convolutions()
    expected, call = infer(), torch.nn.Module.__call__
    for number in (1, 2):
        with opstat.profile() as p:
            result = infer()
        assert torch.equal(result, expected)
        assert torch.nn.Module.__call__ is call
        assert slots_that_lead_to_opstat() == 0
        p.save(f"{number}.opstat")
        infer()
    with opstat.profile():
        assert slots_that_lead_to_opstat() > 0


def imported_inside():
    import opstat

    with opstat.profile() as p:
        infer = convolutions()
        infer()
    p.save("1.opstat")
    assert slots_that_lead_to_opstat() == 0
    with opstat.profile() as p:
        infer()
    p.save("2.opstat")


def compiled():
    import opstat
    import torch

    model = torch.compile(torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU()))
    given = torch.rand(64, 64)
    with torch.no_grad():
        model(given)
        torch.compiler.set_stance("fail_on_recompile")
        for _ in range(2):
            with opstat.profile() as p:
                model(given)
            print(json.dumps(calls(p, by="op")))
            model(given)


def while_threads_run(path=None):
    """Hooks go in and out, and libraries are loaded, while two threads are inside their models."""
    import opstat

    models = [llama(path), llama(path)] if path else [convolutions(), convolutions()]
    done, wrong, rounds = threading.Event(), [], [0, 0]

    def keep_inferring(index):
        expected = str(models[index]())
        while not done.is_set():
            wrong.append(str(models[index]()) != expected)
            rounds[index] += 1

    def keep_loading():
        library = ctypes.CDLL(None)
        library.dlopen.restype = ctypes.c_void_p
        while not done.wait(0.001):
            library.dlclose(ctypes.c_void_p(library.dlopen(b"libanl.so.1", os.RTLD_NOW)))

    threads = [threading.Thread(target=keep_inferring, args=[index]) for index in (0, 1)]
    threads.append(threading.Thread(target=keep_loading))
    for thread in threads:
        thread.start()
    try:
        for _ in range(4):
            with opstat.profile() as p:
                goal = rounds[0] + 2
                while rounds[0] < goal:
                    done.wait(0.01)
            assert calls(p)
        late = sys.modules["_opstat_adapters.late"]
        for _ in range(100):
            late.start()
            done.wait(0.002)
            late.stop()
            done.wait(0.002)
    finally:
        done.set()
    for thread in threads:
        thread.join()
    assert wrong and not any(wrong)
    assert slots_that_lead_to_opstat() == 0


def forks(folder):
    """As a DataLoader's, while threads load a library and take the lock of PyTorch's callbacks."""
    import opstat
    import torch

    model, given = torch.nn.Linear(8, 8), torch.ones(8)
    model(given)
    busy, library = ctypes.CDLL(f"{folder}/libbusy.so"), os.fsencode(f"{folder}/libplugin.so")

    def fork(function):
        ended, held = os.pipe()
        if (child := os.fork()) == 0:
            try:
                function()
                os._exit(0)
            finally:
                os._exit(1)
        os.close(held)
        has_ended = select.select([ended], [], [], 30)[0]
        os.kill(child, signal.SIGKILL)
        assert has_ended and os.waitpid(child, 0)[1] == 0

    def with_its_own_blocks():
        assert slots_that_lead_to_opstat() == 0
        for _ in range(2):
            with torch.profiler.record_function("around"), opstat.profile() as own:
                model(given)
            assert calls(own, by="op")["aten::linear"] == 1
            assert "unmatched" not in str(own)

    with opstat.profile() as p:
        fork(with_its_own_blocks)
        busy.keep_loading(library)
        busy.keep_calling(ctypes.CDLL(torch._C.__file__)["_ZN2at18hasGlobalCallbacksEv"])
        for _ in range(20):
            fork(lambda: model(given))
        model(given)
    assert calls(p, by="op")["aten::linear"] == 1
    os._exit(0)  # before PyTorch's destructors, since the threads never end


def onnx(path):
    import numpy
    import onnxruntime
    import opstat

    def runner(session):
        inputs = {each.name: numpy.ones((1, 128), numpy.int64) for each in session.get_inputs()}
        return lambda: session.run(None, inputs)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    early = runner(onnxruntime.InferenceSession(path, options))
    early()
    with opstat.profile() as p:
        early()
    print(p)
    with opstat.profile():
        session = onnxruntime.InferenceSession(path, options)
    infer = runner(session)
    assert not any("Opstat" in name for name in session.get_providers())
    for number in (1, 2):
        assert numpy.array_equal(infer()[0], early()[0])
        with opstat.profile() as p:
            infer()
        p.save(f"{number}.opstat")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
