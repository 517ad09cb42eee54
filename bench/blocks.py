"""What opstat.profile() costs to start and end, and afterwards: `bench/run --blocks`.

Each model is loaded once, on one thread, and the process then forks children of three kinds:
plain, profiled and control. They run single inferences on one CPU in a shuffled order, so that the
machine's drift falls on all. Halfway, the profiled children have three blocks. Processes differ by
the layout of their memory, so a figure is a kind's median ratio to the plain children afterwards,
over its own ratio before. Its 95% interval comes from resampling the rounds.
"""

import shutil
import sys

from bench import rig
from tests.python.in_place import give_package
from tests.runtimes import stock
from tests.system.harness import FAVOURED

PROGRAM = """
import os, random, resource, statistics, struct, sys, time
name, rounds, path = sys.argv[1], int(sys.argv[2]), sys.argv[3]
if name == "llama":
    from llama_cpp import Llama
    model = Llama(path, n_threads=1, n_threads_batch=1, verbose=False)
    def infer():
        model.reset()
        model.eval([1])
else:
    import torch, torch_models
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model, step = getattr(torch_models, name)()
    infer = lambda: step(model)
infer()

def timed():
    start = time.perf_counter()
    infer()
    return time.perf_counter() - start

cpus = os.sched_getaffinity(0)

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    infer()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

def is_alone():
    return len(os.listdir("/proc/self/task")) == len(os.sched_getaffinity(0)) == 1

def timed_block():
    import opstat
    os.sched_setaffinity(0, cpus)
    start = time.perf_counter()
    with opstat.profile():
        inside = timed()
    added = time.perf_counter() - start - inside
    os.sched_setaffinity(0, [max(cpus)])
    return added

jobs = {b".": timed, b"f": faults, b"a": is_alone, b"b": timed_block}

def child():
    (asked, ask), (answers, answer) = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(ask)
        infer()
        os.sched_setaffinity(0, [max(cpus)])
        while what := os.read(asked, 1):
            os.write(answer, struct.pack("d", jobs[what]()))
        os._exit(0)
    os.close(answer)  # so that a child that dies is an error
    def turn(what=b"."):
        os.write(ask, what)
        return struct.unpack("d", os.read(answers, 8))[0]
    return turn

count = 5 if name == "tiny" else 1
children = [child() for _ in range(3 * count)]
kinds = plain, profiled, control = [children[first::3] for first in range(3)]

def take_turns():
    rows = []
    for _ in range(rounds * (10 if name == "tiny" else 1)):
        took = {each: each() for each in random.sample(children, len(children))}
        times = [statistics.mean(map(took.get, kind)) for kind in kinds]
        rows.append([times[0], times[1] / times[0], times[2] / times[0]])
    assert all(each(b"a") for each in children), "a child has more than one thread or CPU"
    return list(zip(*rows))

def change(kind, pick=list):
    return statistics.median(pick(after[kind])) / statistics.median(pick(before[kind]))

before = take_turns()
first, *later = (max(each(b"b") for each in profiled) for _ in range(3))
after = take_turns()
print(f"{first:12.2f}{max(later):12.2f}{1e3 * statistics.median(after[0]):10.2f}", end="")
for kind in (1, 2):
    again = sorted(change(kind, lambda all: random.choices(all, k=len(all))) for _ in range(1000))
    print(f"{change(kind):8.3f} ({again[25]:.3f}-{again[-26]:.3f})", end="")
for kind in (plain, profiled):
    print(f"{statistics.median(each(b'f') for each in 5 * kind):10.0f}", end="")
"""


def main(rounds: int, only: str) -> None:
    print(f"{'':26}{'first, s':>12}{'later, s':>12}{'plain ms':>10}", end="")
    print(f"{'after':>22}{'control':>22}{'faults':>10}{'after':>10}")
    with rig.machine() as machine:
        shutil.rmtree(machine.installed / "package", ignore_errors=True)
        give_package(machine)  # type: ignore[no-untyped-call]
        machine.env["PYTHONPATH"] += f":{stock.PROGRAMS}"
        # After a fork, LLVM's OpenMP forgets torch.set_num_threads, and sets its threads' CPUs.
        machine.env |= {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        for label, python, name in (
            ("PyTorch, 100 tiny layers", stock.TORCH, "tiny"),
            ("PyTorch, ResNet-18", stock.TORCH, "resnet"),
            ("llama-cpp-python, SmolLM2", stock.ROOT / "jupyter/bin/python", "llama"),
        ):
            if only not in name:
                continue
            done = machine.call(*FAVOURED, python, "-c", PROGRAM, name, rounds, stock.SMOLLM2)
            print(f"{label:26}{done.stdout}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 150, "".join(sys.argv[2:]))
