#include "client/launch/adapters.h"

#include <fmt/format.h>

#include <set>

#include "os/text.h"

namespace opstat::client {

Result<std::string> parse_adapters(std::string_view typed) {
  const std::string lower = os::lower_case(os::trim(typed));
  if (lower == "auto" || lower == "none") return lower;
  const std::map<std::string_view, std::string_view> names{{"pytorch", "pytorch"},
                                                           {"torch", "pytorch"},
                                                           {"libtorch", "pytorch"},
                                                           {"ggml", "ggml"},
                                                           {"llama.cpp", "ggml"},
                                                           {"llama", "ggml"},
                                                           {"onnxruntime", "onnxruntime"},
                                                           {"onnx", "onnxruntime"},
                                                           {"ort", "onnxruntime"},
                                                           {"itt", "itt"},
                                                           {"onednn", "itt"},
                                                           {"openvino", "itt"},
                                                           {"tflite", "tflite"},
                                                           {"litert", "tflite"},
                                                           {"armnn", "armnn"},
                                                           {"iree", "iree"},
                                                           {"openmp", "openmp"},
                                                           {"omp", "openmp"}};
  std::set<std::string_view> chosen{"openmp"};  // the runtimes' workers depend on it
  for (const std::string_view item : os::split(lower, ',')) {
    const auto found = names.find(os::trim(item));
    if (found == names.end()) {
      return fail(
          "'{}' is no adapter: choose auto or none, or list some of pytorch, ggml (for "
          "llama.cpp), onnxruntime, itt (for oneDNN and OpenVINO), tflite, armnn, iree and openmp",
          os::printable(os::trim(item)));
    }
    chosen.insert(found->second);
  }
  return fmt::format("{}", fmt::join(chosen, ","));
}

bool has_adapter(const std::string& parsed, std::string_view name) {
  return parsed == "auto" || parsed.find(name) != std::string::npos;
}

Result<> add_adapters(Environment& environment, const std::string& parsed) {
  // They may be preloaded already, by `opstat env` or by a run around this one.
  if (parsed != "none" || environment.get("OPSTAT_ADAPTERS"))
    environment.set("OPSTAT_ADAPTERS", parsed);
  if (parsed == "none") return {};
  const auto has = [&](std::string_view name) { return has_adapter(parsed, name); };
  if (has("pytorch") || has("onnxruntime") || has("tflite")) {
    const auto folder = installed_file("python");
    if (!folder) return fail(folder.error());
    environment.prepend("PYTHONPATH", *folder);  // so that its sitecustomize is the first
  }
  // ITT has one collector. Another that the user has chosen, such as VTune's, stays.
  const std::string collector = environment.get("INTEL_LIBITTNOTIFY64").value_or("");
  const auto ours = installed_file("libopstat-adapters.so");
  if (ours && has("itt") && (collector.empty() || parsed != "auto" || collector == *ours)) {
    environment.set("INTEL_LIBITTNOTIFY64", *ours);
    environment.set("ONEDNN_ITT_TASK_LEVEL", "1");  // or each worker's part would pass for a call
  }
  return environment.preload("adapters");
}

}  // namespace opstat::client
