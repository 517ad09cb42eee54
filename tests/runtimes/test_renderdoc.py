"""--gpu-capture on lavapipe. RenderDoc's own converter reads each capture back."""

import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.system.harness import PLAIN_BUILD, SOURCE, processes_in

EXAMPLE = "vulkan-attention"
BRIDGE = "libopstat-renderdoc.so"
OWN_WORK = "RenderDoc's own work is in the counts"

# Takes a step for each character of its argument:
#   G g  makes and destroys a device      I    makes an instance alone
#   1-9  dispatches so many workgroups    R    starts a capture of its own
#   ( )  an inference                     T    an inference on another thread
#   [ ]  an adapter's inference           {    begins a model's first inference
#   F    goes on in a forked child        X    exits at once
STEPS = """
#include <dlfcn.h>
#include <opstat/adapter.h>
#include <renderdoc_app.h>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <thread>

#include "gpu.cpp"
#include "mix.comp.h"

void start_own_capture() {
  RENDERDOC_API_1_0_0* api = nullptr;
  void* get_api = dlsym(dlopen("librenderdoc.so", RTLD_NOW), "RENDERDOC_GetAPI");
  reinterpret_cast<pRENDERDOC_GetAPI>(get_api)(eRENDERDOC_API_Version_1_0_0, (void**)&api);
  api->StartFrameCapture(nullptr, nullptr);
}

int main(int, char** argv) {
  std::optional<Gpu> gpu;
  VkPipeline pipeline{};
  VkInstance instance{};
  const auto info = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  for (const char* step = argv[1]; *step; ++step) {
    if (*step == 'G') pipeline = gpu.emplace(1 << 16).compile(mix_spirv);
    if (*step == 'g') gpu.reset();
    if (*step == 'I') vkCreateInstance(&info, nullptr, &instance);
    if (*step >= '1' && *step <= '9') gpu->dispatch(pipeline, *step - '0', 1);
    if (*step == '(') opstat_iteration_begin();
    if (*step == ')') opstat_iteration_end();
    if (*step == '[' || *step == '{') opstat_inference_begin(*step == '{');
    if (*step == ']') opstat_inference_end();
    if (*step == 'T') std::thread([] { opstat_iteration_begin(), opstat_iteration_end(); }).join();
    if (*step == 'F' && fork() > 0) wait(nullptr), _exit(0);
    if (*step == 'R') start_own_capture();
    if (*step == 'X') _exit(0);
  }
}
"""


@pytest.fixture(scope="module")
def vulkan(installed, tmp_path_factory):
    """The variables for lavapipe, and for a home that takes RenderDoc's and Mesa's caches."""
    drivers = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    built = (installed / "lib/opstat" / BRIDGE).exists() and (installed / "bin" / EXAMPLE).exists()
    if not (built and drivers and shutil.which("renderdoccmd")):
        pytest.skip("it needs the packages and the build of `scripts/test --all`")
    folders = (SOURCE / "include", SOURCE / "examples/vulkan", PLAIN_BUILD / "examples/vulkan")
    command = ["g++", "-std=c++20", *(f"-I{folder}" for folder in folders), "-xc++", "-"]
    program = installed / "test-bin/steps"
    subprocess.run([*command, "-lvulkan", "-o", program], input=STEPS, text=True, check=True)
    home = tmp_path_factory.mktemp("home")
    return {"VK_ICD_FILENAMES": ":".join(map(str, drivers)), "HOME": str(home)}


@pytest.fixture(autouse=True)
def leaves_nothing_behind(machine, vulkan):
    temporary = machine.folder / "temporary"
    temporary.mkdir()
    machine.env.update(vulkan, TMPDIR=str(temporary))
    yield
    assert [*temporary.glob("opstat-*"), *machine.folder.rglob("*.part-*")] == []


def capture(machine, *command, options=(), path="gpu.rdc", opstat="opstat", **more):
    return machine.call(opstat, "run", "--gpu-capture", path, *options, "--", *command, **more)


def dispatches(machine, path="gpu.rdc"):
    """The workgroups of each, in order."""
    machine.call("renderdoccmd", "convert", "-f", path, "-i", "rdc", "-o", "gpu.xml", "-c", "xml")
    chunks = ElementTree.parse(machine.folder / "gpu.xml").iter("chunk")
    return [
        int(chunk.findtext("uint[@name='x']", ""))
        for chunk in chunks
        if chunk.get("name") == "vkCmdDispatch"
    ]


@pytest.mark.parametrize(
    ("options", "inference", "counted"),
    [
        ([], 2, 6),
        (["--warmup=0"], 1, 6),
        (["--warmup=3", "--iterations=2"], 4, 2),
        (["--warmup=5", "--mode=sampled", "--adapter=none"], 6, 1),
    ],
)
def test_the_chosen_inference_beside_the_counts(machine, options, inference, counted):
    options = [*options, "--format=json", "--report=report.json"]
    done = capture(machine, EXAMPLE, 6, options=options)
    assert dispatches(machine) == [inference, 1]
    assert done.stdout.startswith("6 tokens")
    assert done.stdout == machine.call(EXAMPLE, 6).stdout
    (process,) = processes_in((machine.folder / "report.json").read_text())
    assert process.calls == {"attention/scores": counted, "attention/mix": counted}
    assert process.mishaps == (0, 0, 0)
    assert sum(OWN_WORK in note for note in process["notes"]) == 1
    assert f"inference {inference} of process {process['pid']} is in gpu.rdc.\n" in done.stderr


def test_the_table_and_a_saved_run_admit_renderdocs_work(machine):
    assert OWN_WORK in capture(machine, EXAMPLE, 3, options=["-o", "run.opstat"]).stderr
    assert OWN_WORK in machine.call("opstat", "report", "run.opstat").stdout
    assert OWN_WORK in capture(machine, "steps", "G1", status=125).stderr  # it has no markers
    assert "RenderDoc" not in machine.call("opstat", "run", "--", EXAMPLE, 3).stderr


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        pytest.param("G1(2)3(45)6(7)8", [4, 5], id="work between inferences"),
        pytest.param("G(1)(2(3)", [2], id="ended by the next begin"),
        pytest.param("G(1)(2T3)4", [2, 3], id="another thread's end"),
        pytest.param("G{1]{2][3][4]", [3], id="an adapter's two models"),
        pytest.param("G{1][2](3)(4)(5)", [4], id="an adapter's inferences were load"),
        pytest.param("()()FG(1)(2)", [2], id="a forked child counts from its own first"),
    ],
)
def test_only_what_the_inference_submits(machine, steps, expected):
    capture(machine, "steps", steps)
    assert dispatches(machine) == expected


def test_the_first_process_with_vulkan_has_the_one_capture(machine):
    done = capture(machine, "sh", "-c", "steps '()()'; cd /; steps 'G(1)(2)'; steps 'G(3)(4)'")
    assert dispatches(machine) == [2]
    assert "leaves out 1 more process that" in done.stderr
    assert [path.name for path in machine.folder.rglob("*.rdc")] == ["gpu.rdc"]


def test_processes_at_once_give_one_whole_capture(machine):
    done = capture(machine, "sh", "-c", "for i in 1 2 3; do steps G\\(\\)\\($i$i\\) & done; wait")
    assert dispatches(machine) in ([1, 1], [2, 2], [3, 3])
    assert "leaves out 2 more processes" in done.stderr


def test_it_replaces_the_file_at_just_that_path(machine):
    """RenderDoc itself would add a frame's number and a suffix."""
    target = machine.folder / "out put/100% é"
    target.parent.mkdir()
    target.write_text("older")
    (machine.folder / "link").symlink_to(target)
    capture(machine, "sh", "-c", f"{EXAMPLE} 2; exit 3", path="link", status=3)
    assert list(target.parent.iterdir()) == [target]
    assert dispatches(machine, target) == [2, 1]


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        ("", [], "marked no inference"),
        ("()", [], "the first steady inference never came, since the program began only 1;"),
        ("G(1)(2)", ["--warmup=2"], "inference 3 never came, .* only 2; --warmup 1 chooses"),
        ("()()", [], "no Vulkan instance"),
        ("G(1)g()", [], "no Vulkan instance"),
        ("GF()()X", [], "no Vulkan instance"),
        ("G(1)(2X", [], r"inference 2 of process \d+ had not ended"),
        ("G(1)(2g)", [], "the Vulkan device must outlive the inference"),
        ("G(1)R(2)X", [], "RenderDoc was taking another capture"),
    ],
)
def test_a_failure_says_why_and_keeps_the_older_file(machine, steps, options, message):
    (machine.folder / "gpu.rdc").write_text("older")
    done = capture(machine, "steps", steps, options=options, status=125)
    assert re.search(f"opstat: no GPU capture: .*{message}", done.stderr)
    assert (machine.folder / "gpu.rdc").read_text() == "older"


def test_renderdocs_crash_without_a_device_is_explained(machine):
    def no_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    done = capture(machine, "steps", "I()()", status=-signal.SIGSEGV, preexec_fn=no_core)
    assert "create the device before the chosen inference" in done.stderr
    assert not (machine.folder / "gpu.rdc").exists()


def test_a_full_disk_loses_only_the_capture(machine):
    done = capture(machine, EXAMPLE, 2, path="/dev/full", status=125)
    assert "no GPU capture: cannot write to /dev/full: No space left" in done.stderr
    assert "attention/scores" in done.stderr


def refused(machine, status=125, **more):
    """The message, of a run that must not have begun."""
    done = capture(machine, "echo", "ran", status=status, **more)
    assert done.stdout == ""
    assert not (machine.folder / "gpu.rdc").exists()
    return done.stderr


def test_bad_paths_and_options_waste_no_run(machine):
    assert "cannot write to missing/gpu.rdc: No such" in refused(machine, path="missing/gpu.rdc")
    assert "cannot write to temporary: Is a directory" in refused(machine, path="temporary")
    assert "cannot be -" in refused(machine, 2, path="-")
    for option in ("--report", "-o"):
        assert "the same file" in refused(machine, 2, options=[option, "./gpu.rdc"])
    for option in ("--simulate", "--every=2"):
        assert "exclude" in refused(machine, 2, options=[option])


def test_without_renderdoc_it_says_what_to_install(machine):
    machine.env["XDG_DATA_DIRS"] = str(machine.folder)  # which hides it from Vulkan's loader too
    assert "install the package librenderdoc," in refused(machine)


def test_without_the_option_it_says_how_to_build(machine, installed):
    copy = machine.folder / "plain"
    shutil.copytree(installed / "lib", copy / "lib", ignore=shutil.ignore_patterns(BRIDGE))
    (copy / "bin").mkdir()
    shutil.copy(installed / "bin/opstat", copy / "bin")
    assert "build with -DOPSTAT_RENDERDOC=ON" in refused(machine, opstat=copy / "bin/opstat")
