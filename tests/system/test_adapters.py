"""How adapters get into a program, and OpenMP's. tests/runtimes has the real runtimes."""

import sys

import pytest

from tests.system.harness import check_teams


def test_openmp_workers_help_their_own_caller(machine):
    (process,) = machine.run_all("teams")
    check_teams(process, machine.output)
    (process,) = machine.run_all("teams", options=["--adapter=none"])
    assert process["unattributed"]["page-faults"] >= 8000


def test_spinning_is_waiting_of_the_op_that_it_waits_for(machine):
    machine.env |= {"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "infinite"}
    # The caller's spinning before a region starts is known only from samples: these are 1 ms each.
    (process,) = machine.run_all("teams", options=["--by=symbol"])
    work_ns = {op: int(ns) for op, ns in map(str.split, machine.errors.splitlines())}
    for op in ("uneven", "serial"):
        cpu = process.ops[op]["counters"]["task-clock"]
        print(op, cpu, work_ns[op])
        assert cpu["waiting"] > 0
        assert cpu["self"] - cpu["waiting"] == pytest.approx(work_ns[op], rel=0.05)


def test_library_loaded_late_beside_another_preloaded_one(machine, installed):
    machine.env["LD_PRELOAD"] = str(installed / "test-bin/libplugin.so")
    machine.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"  # for a sanitized opstat itself
    load = f"import ctypes; ctypes.CDLL('{installed}/test-bin/libteams.so').teams()"
    (process,) = machine.run_all(sys.executable, "-c", load, options=["--adapter", " OpenMP "])
    check_teams(process, machine.output)


def test_env_gives_a_service_the_adapters(machine):
    machine.start_daemon()
    machine.env["PYTHONPATH"] = "/some where/$x"
    once = machine.call("opstat", "env").stdout
    twice = machine.call("sh", "-c", 'eval "$(opstat env --export)"; opstat env').stdout
    assert once == twice
    assert '/lib/opstat/python:/some where/\\$x"\n' in once
    del machine.env["PYTHONPATH"]
    program = machine.start("sh", "-c", "exec env $(opstat env) teams")
    output = program.stdout.read()
    program.finish()
    check_teams(machine.report(program), output)


def test_python_keeps_its_path_and_its_own_sitecustomize(machine):
    (machine.folder / "sitecustomize.py").write_text("print('customised')")
    machine.env["PYTHONPATH"] = "."
    show = "import sys, sitecustomize; print(sitecustomize.__file__, sys.path)"
    plain = machine.call(sys.executable, "-c", show).stdout
    done = machine.call("opstat", "run", "--report=/dev/null", sys.executable, "-c", show)
    assert (done.stdout, done.stderr) == (plain, "")
    assert plain.startswith("customised\n")


def test_adapter_is_chosen_by_any_of_its_names(machine):
    def chosen(option):
        return machine.call(
            "opstat",
            "run",
            option,
            "sh",
            "-c",
            "echo $OPSTAT_ADAPTERS $PYTHONPATH$INTEL_LIBITTNOTIFY64",
        ).stdout

    machine.env.pop("PYTHONPATH", None)
    assert chosen("--adapter=Llama.cpp") == "ggml,openmp,tbb\n"
    assert chosen("--adapter=none") == "\n"
    assert chosen("--adapter=torch, oneDNN").startswith("itt,openmp,pytorch,tbb /")
    assert (
        "'caffe' is no adapter"
        in machine.call("opstat", "run", "--adapter=caffe", "true", status=2).stderr
    )


@pytest.mark.parametrize(
    ("library", "message"),
    [
        ("libtorch_cpu.so", "lacks the profiling hooks"),
        ("libggml-cpu.so", "is not a ggml that opstat understands"),
        ("libonnxruntime.so", "is not an ONNX Runtime of 1.25 or later"),
    ],
)
def test_unknown_library_gets_a_message_and_runs_on(machine, library, message):
    (machine.folder / "empty.c").write_text("int answer = 42;")
    (machine.folder / "main.c").write_text("extern int answer; int main() { return answer; }")
    machine.call("cc", "-shared", "-fPIC", "empty.c", "-o", library)
    machine.call("cc", "main.c", f"./{library}")
    assert message in machine.call("opstat", "run", "./a.out", status=42).stderr
    assert (
        message not in machine.call("opstat", "run", "--adapter=itt", "./a.out", status=42).stderr
    )


@pytest.mark.parametrize(
    ("module", "message"),
    [("torch", "has no attribute 'nn'"), ("onnxruntime", "it is 1.2.3, and opstat needs 1.25")],
)
def test_unknown_python_module_gets_a_message_and_runs_on(machine, module, message):
    (machine.folder / f"{module}.py").write_text("__version__ = '1.2.3'")
    show = f"import {module} as m; print(m.__version__, type(m.__spec__.loader).__name__)"
    done = machine.call("opstat", "run", sys.executable, "-c", show)
    assert done.stdout == "1.2.3 SourceFileLoader\n"
    assert f"opstat: {module} is not marked in full" in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(("typed", "variable"), [("1%", "1%"), (" 0.5 % ", "0.5%"), ("2", "2%")])
def test_env_takes_a_budget(machine, typed, variable):
    assert (
        f"OPSTAT_OVERHEAD={variable}\n" in machine.call("opstat", "env", "--overhead", typed).stdout
    )
    assert "OPSTAT_OVERHEAD" not in machine.call("opstat", "env").stdout


@pytest.mark.parametrize("typed", ["0", "101%", "nan", "1,5%", "%", "one"])
def test_env_refuses_what_is_no_percentage(machine, typed):
    errors = machine.call("opstat", "env", "--overhead", typed, status=2).stderr
    assert f"'{typed}' is not a percentage" in errors


def test_the_footers_cost_has_the_kernels_records(machine):
    process = machine.run("storm", input="")
    assert process["slowdown"]["total"] == pytest.approx(
        sum(process["slowdown"][part] for part in ("markers", "hooks", "attaching", "records"))
    )
    assert process["slowdown"]["records"] > 0 and process["slowdown"]["attaching"] > 0
