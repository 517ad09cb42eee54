// Starts IREE's tools again with the flags that have them time their dispatches.
#include <sys/auxv.h>
#include <sys/mman.h>

#include <climits>

#include "adapters/common/buffer.h"
#include "adapters/common/choice.h"
#include "adapters/iree/iree.h"
#include "adapters/loader/module.h"

namespace opstat::adapters {
namespace {

// An older one would refuse the flags.
bool knows_host_execution() {
  const std::optional<Module> program = Module::at(reinterpret_cast<void*>(getauxval(AT_ENTRY)));
  return program && program->has_text("host-execution");
}

// It depends on no other adapter, so it may be a constructor, which is what gets the arguments.
__attribute__((constructor)) void add_profiling_flags(int count, char** arguments) {
  const std::string_view tool = count > 0 ? file_name(arguments[0]) : "";
  if ((tool != "iree-run-module" && tool != "iree-benchmark-module") || !is_wanted("iree") ||
      secure_getenv("OPSTAT_SIMULATION"))
    return;
  const std::span<char*> given(arguments + 1, arguments + count + 1);  // and the null
  const auto has = [&](std::string_view start) {
    return std::any_of(given.begin(), given.end() - 1,
                       [&](std::string_view word) { return word.starts_with(start); });
  };
  if (has("--device_profiling_mode=") || !(has("--module=") || has("--flagfile="))) return;
  const bool on_cpu = !has("--flagfile=") && (has("--device=local") || !has("--device="));
  if (!on_cpu || has("--print_device_statistics") || !knows_host_execution()) {
    return complain(
        "IREE's dispatches are not marked: that needs a local device, neither --flagfile nor "
        "--print_device_statistics, and a --device_profiling_mode that has host-execution");
  }

  const int profile = memfd_create(kUnreadProfile, 0);
  const Text<> output("--device_profiling_output=/proc/self/fd/", profile);
  std::array<char, PATH_MAX> path{};
  Buffer<const char*> words;
  // Without an interpreter's address, the program is the dynamic loader, which was run by hand.
  if (profile >= 0 && getauxval(AT_BASE) &&
      readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 &&
      words.append(std::array<const char*, 3>{
          arguments[0], "--device_profiling_mode=host-execution", output.c_str()}) &&
      words.append({const_cast<const char**>(given.data()), given.size()}))
    execv(path.data(), const_cast<char**>(words.begin()));
  close(profile);
  complain("IREE's dispatches are not marked, because its tool could not be given the flags");
}

}  // namespace
}  // namespace opstat::adapters
