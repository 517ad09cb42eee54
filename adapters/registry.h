// Every adapter. The `opstat` command reads this table for --adapter and for the variables that it
// sets, and the preloaded library reads it to know whom to show a library that has been loaded.
#pragma once

#include <array>
#include <string_view>

namespace opstat::adapters {

class Module;

struct Adapter {
  // In --adapter and OPSTAT_ADAPTERS.
  const char* name = "";
  // What --adapter takes for it too, in lower case, with commas between.
  std::string_view other_names = {};
  // What it is for, if its name does not tell.
  std::string_view runtimes = {};
  // Whether every list of adapters includes it, because the others depend on it.
  bool always_chosen = false;
  // Whether it has a part in python/_opstat_adapters.
  bool uses_python = false;
  // Whether runtimes load it as their ITT collector.
  bool uses_itt = false;

  // Gets each program or library that is loaded, before the constructors of that one run.
  void (*hook)(const Module&) = nullptr;
  // Only libraries whose file name starts with this go to the hook.
  std::string_view library = {};
  // The hook gets them after their constructors instead, so it can call their functions.
  bool after_constructors = false;
  // Whether the hook suits a library that has long been in use, as under opstat.profile().
  bool works_late = false;
};

// Each is defined in its adapter's folder.
void hook_armnn(const Module& module);
void hook_ctranslate2(const Module& library);
void hook_executorch(const Module& module);
void hook_ggml(const Module& module);
void hook_iree(const Module& module);
void hook_onnxruntime(const Module& library);
void hook_openmp(const Module& module);
void hook_pytorch(const Module& library);
void hook_tbb(const Module& module);

inline constexpr std::array kAdapters{
    Adapter{.name = "pytorch",
            .other_names = "torch,libtorch",
            .uses_python = true,
            .hook = hook_pytorch,
            .library = "libtorch_cpu.so",
            .after_constructors = true,
            .works_late = true},
    Adapter{.name = "ggml",
            .other_names = "llama.cpp,llama",
            .runtimes = "llama.cpp",
            .hook = hook_ggml,
            .works_late = true},
    Adapter{.name = "onnxruntime",
            .other_names = "onnx,ort",
            .uses_python = true,
            .hook = hook_onnxruntime,
            .library = "libonnxruntime.so"},
    Adapter{.name = "itt",
            .other_names = "onednn,openvino",
            .runtimes = "oneDNN and OpenVINO",
            .uses_itt = true},
    Adapter{.name = "tflite", .other_names = "litert", .uses_python = true},
    Adapter{.name = "armnn", .hook = hook_armnn},
    Adapter{.name = "iree", .hook = hook_iree},
    Adapter{.name = "ctranslate2",
            .other_names = "ct2,faster-whisper",
            .hook = hook_ctranslate2,
            .library = "libctranslate2"},
    Adapter{.name = "executorch", .hook = hook_executorch},
    Adapter{.name = "openmp",
            .other_names = "omp",
            .always_chosen = true,
            .hook = hook_openmp,
            .works_late = true},
    Adapter{.name = "tbb",
            .other_names = "onetbb",
            .always_chosen = true,
            .hook = hook_tbb,
            .works_late = true},
};

// A name is looked for anywhere in the text of OPSTAT_ADAPTERS.
consteval bool no_name_is_part_of_another() {
  for (const Adapter& adapter : kAdapters) {
    for (const Adapter& other : kAdapters) {
      if (&other != &adapter &&
          std::string_view(other.name).find(adapter.name) != std::string_view::npos)
        return false;
    }
  }
  return true;
}
static_assert(no_name_is_part_of_another());

}  // namespace opstat::adapters
