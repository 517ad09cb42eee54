#include "client/launch/iree.h"

#include <sys/mman.h>

#include <algorithm>

#include "client/commands/output.h"
#include "client/launch/adapters.h"
#include "os/spawn.h"
#include "os/text.h"

namespace opstat::client {
namespace {

bool is_iree_tool(std::string_view word) {
  const std::string_view name = os::split(word, '/').back();
  return name == "iree-run-module" || name == "iree-benchmark-module";
}

// An older one would refuse the flags.
bool can_time_dispatches(const std::string& tool) {
  const auto asked =
      os::spawn({"sh", "-c", R"("$0" --help 2>&1 | grep -q host-execution)", tool}, {});
  return asked && os::wait_for(*asked) == 0;
}

// It would delete a module's shared library before the daemon can open that for its symbols.
std::optional<os::TempFolder> keep_libraries(Environment& environment) {
  constexpr const char* kVariable = "IREE_PRESERVE_DYLIB_TEMP_FILES";
  if (environment.get(kVariable)) return std::nullopt;
  auto folder = os::TempFolder::make();
  if (!folder) return std::nullopt;
  environment.set(kVariable, folder->path());
  return std::move(*folder);
}

}  // namespace

IreeFiles prepare_iree(RunOptions& options, Environment& environment) {
  std::vector<std::string>& words = options.command;
  const auto tool = std::find_if(words.begin(), words.end(), is_iree_tool);
  const auto has = [&](std::string_view start) {
    return std::any_of(tool, words.end(),
                       [&](const auto& word) { return word.starts_with(start); });
  };
  if (!has_adapter(options.adapter, "iree") || options.counting.mode == "off" ||
      !(has("--module=") || has("--flagfile=")))
    return {};
  if (options.counting.mode.empty()) options.counting.mode = "sampled";
  // By its name, the adapter knows to write nothing to the profile.
  IreeFiles files{os::Fd(memfd_create("opstat-iree", MFD_CLOEXEC)), keep_libraries(environment)};
  if (has("--device_profiling_mode=")) return files;

  const bool on_cpu = has("--device=local") || !(has("--device=") || has("--flagfile="));
  if (on_cpu && files.profile && !has("--print_device_statistics") && can_time_dispatches(*tool)) {
    const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), files.profile.get());
    words.insert(tool + 1,
                 {"--device_profiling_mode=host-execution", "--device_profiling_output=" + path});
  } else {
    complain(
        {"IREE's dispatches are not marked: that needs --device=local-task or local-sync on the "
         "command line, no --print_device_statistics, and an IREE whose "
         "--device_profiling_mode has host-execution, as 3.14's does"},
        0);
  }
  return files;
}

}  // namespace opstat::client
