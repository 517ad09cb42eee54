"""The Python package, as pip installs it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.system.harness import SOURCE

PROGRAM = """
import concurrent.futures, mmap, opstat

pages = mmap.mmap(-1, 4096 * 20_000)
pages.madvise(mmap.MADV_NOHUGEPAGE)
def touch(count):
    pages[pages.tell() : pages.tell() + 4096 * count : 4096] = bytes(count)
    pages.seek(4096 * count, 1)

@opstat.op
def bare():
    touch(100)

@opstat.op("named", "Kind")
def named(fail):
    touch(200)
    if fail:
        raise KeyError

def work_for(call):
    with opstat.helping(call):
        touch(400)

pool = concurrent.futures.ThreadPoolExecutor(1)
for _ in range(4):
    with opstat.iteration(), opstat.phase("prefill"):
        with opstat.phase("decode"):
            bare()
        with opstat.op("outer").detail("Input 0", "f32[2,3]").work(2**40, 7):
            try:
                named(True)
            except KeyError:
                pool.submit(work_for, opstat.current()).result()
with opstat.op("a\\0b\\udcff"):
    print(named.__name__)
"""


def install(folder, *what):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *what], check=True)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the files as they are now, so that pip leaves nothing in the real one."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("include", "python"):
        shutil.copytree(SOURCE / name, folder / name)
    for name in ("pyproject.toml", "setup.py"):
        shutil.copy(SOURCE / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run(git + command, check=True)
    return folder


@pytest.fixture(scope="module")
def python(checkout, tmp_path_factory):
    return install(tmp_path_factory.mktemp("from-git"), f"git+file://{checkout}", "pandas==2.2.3")


def test_ops_inferences_phases_and_help(machine, python):
    (process,) = machine.run_all(python, "-c", PROGRAM)
    assert machine.output == "named\n"
    assert process.calls == {"bare": 4, "named": 4, "outer": 4, r"a\x00b\udcff": 1}
    assert process.mishaps == (0, 0, 0)
    steady = process.stage("steady")
    assert steady["iterations"] == 3
    faults = {op["name"]: op["counters"]["page-faults"] for op in steady["ops"]}
    # Python's own allocations fault now and then.
    assert 300 <= faults["bare"]["self"] < 310
    assert 600 <= faults["named"]["self"] < 610
    assert 1200 <= faults["outer"]["workers"] < 1210
    assert process.ops["outer"]["work"] == {"flops": 2**40, "bytes": 7}
    assert (process.ops["outer"]["shape"], process.ops["named"]["type"]) == ("f32[2,3]", "Kind")
    phases = {phase["name"]: {op["name"] for op in phase["ops"]} for phase in process["phases"]}
    assert (phases["decode"], phases["prefill"]) == ({"bare"}, {"outer", "named"})


@pytest.mark.patient
def test_from_the_checkout_it_needs_only_libc_and_no_daemon(machine, checkout, tmp_path):
    assert machine.call(install(tmp_path, checkout), "-c", PROGRAM).stdout == "named\n"
    (library,) = tmp_path.glob("lib/*/site-packages/opstat/*.so")
    needed = [
        line
        for line in machine.call("readelf", "-d", library).stdout.splitlines()
        if "NEEDED" in line
    ]
    assert all("[libc.so" in line or "[ld-linux" in line for line in needed)


def test_as_a_command_it_is_the_one_on_path_or_says_what_it_needs(machine, python):
    assert not python.with_name("opstat").exists()
    version = machine.call("opstat", "--version").stdout
    assert machine.call(python, "-m", "opstat", "--version").stdout == version
    machine.env["PATH"] = str(python.parent)
    assert "need the wheel" in machine.call(python, "-m", "opstat", "doctor", status=127).stderr


def test_pandas_takes_a_captures_rows(machine, python):
    machine.call("opstat", "run", "-o", "run.opstat", "scenarios", "numbered", 4)
    (machine.folder / "cut").write_bytes((machine.folder / "run.opstat").read_bytes()[:-1])
    script = """
import opstat, pandas
calls = pandas.DataFrame(opstat.read_calls("run.opstat"))
print(calls[calls.name == "numbered"]["page-faults"].tolist())
ops = pandas.DataFrame(opstat.read_ops("cut", stage="steady"))
print(ops[["name", "iterations", "page-faults", "page-faults:method"]].values.tolist())
"""
    done = machine.call(python, "-c", script)
    assert done.stdout == "[1, 2, 3, 4]\n[['numbered', 3, 9, 'exact']]\n"
    assert "cut is cut off" in done.stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("opstat.read_ops('/dev/null')", "is empty"),
        ("opstat.op(3)", "names are str, not int"),
        ("opstat.op('x').work(-1, 0)", "from 0 to"),
        ("@opstat.op\nasync def f(): pass", "between its awaits or yields"),
    ],
)
def test_misuse_is_named(machine, python, code, message):
    assert message in machine.call(python, "-c", f"import opstat\n{code}", status=1).stderr


def test_decorators_keep_a_functions_type(machine, python):
    (machine.folder / "typed.py").write_text(
        "import opstat\n@opstat.op('x')\ndef f(a: int) -> int: return a\nf('text')\n"
    )
    mypy = SOURCE / ".cache/python-tools/bin/mypy"
    found = machine.call(
        mypy,
        "--strict",
        "--python-executable",
        python,
        "--cache-dir",
        os.devnull,
        "typed.py",
        status=1,
    )
    assert 'typed.py:4: error: Argument 1 to "f" has incompatible type "str"' in found.stdout
    assert "Found 1 error" in found.stdout


SERVER = """
import asyncio, opstat, threading

def infer(tokens):
    with opstat.iteration():
        opstat.tokens(tokens)

async def step(number):
    await asyncio.sleep(0.001 * (number % 3))
    infer(number)

async def handle(number):
    with opstat.request(number):
        await step(number)
        await asyncio.create_task(step(number))
        await asyncio.to_thread(infer, number)
        await asyncio.get_running_loop().run_in_executor(None, infer, number)
        thread = threading.Thread(target=infer, args=[number])
        thread.start()
        thread.join()

async def main():
    infer(100)
    await asyncio.gather(*map(handle, range(1, 21)), step(100))

asyncio.run(main())
"""


def test_a_requests_id_follows_it_across_tasks_and_threads(machine, python):
    machine.call("opstat", "run", "-o", "run.opstat", python, "-c", SERVER)
    script = """
import opstat, pandas
rows = pandas.DataFrame(opstat.read_inferences("run.opstat"))
print(sorted(rows[["tokens", "request"]].values.tolist()))
rows = pandas.DataFrame(opstat.read_inferences("run.opstat", by="request"))
print(sorted(rows.tokens), set(rows.inferences))
"""
    single, summed = machine.call(python, "-c", script).stdout.splitlines()
    numbers = range(1, 21)
    assert single == str([[n, str(n)] for n in numbers for _ in range(5)] + [[100, ""]])
    assert summed == f"{[5 * n for n in numbers]} {{5}}"


def test_requests_that_start_each_other_leave_no_ids_behind(machine, python):
    script = """
import asyncio, opstat, tracemalloc
async def handle(number, done):
    with opstat.request(number):
        if number == 1000:
            tracemalloc.start()
        if number < 20_000:
            return asyncio.create_task(handle(number + 1, done)) and None
        done.set_result(tracemalloc.get_traced_memory()[0])
async def main():
    await handle(0, done := asyncio.Future())
    print(await done)
asyncio.run(main())
"""
    assert int(machine.call(python, "-c", script).stdout) < 100_000


def test_pandas_takes_the_blocks_of_a_phase(machine, python):
    run = ("opstat", "run", "-o", "run.opstat", "scenarios", "generating", 6)
    machine.call(*run, stdin=subprocess.DEVNULL)
    script = """
import opstat, pandas
rows = pandas.DataFrame(opstat.read_ops("run.opstat", by="block", stage="steady", phase="decode"))
print(*rows.set_index("name").loc["model.layers.*.mlp.fc1", ["iterations", "page-faults"]])
"""
    assert machine.call(python, "-c", script).stdout == "24 960\n"


@pytest.mark.parametrize("overlap", [True, False])
def test_ops_that_overlap_across_an_await_are_named_as_a_mistake(machine, python, overlap):
    script = f"""
import asyncio, opstat
async def handle():
    with opstat.op("request"):
        if {overlap}:
            await asyncio.sleep(0.01)
async def main():
    await asyncio.gather(handle(), handle())
asyncio.run(main())
"""
    (process,) = machine.run_all(python, "-c", script)
    assert any("open across an await" in note for note in process["notes"]) == overlap
