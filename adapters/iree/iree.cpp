// Listens to the profile that one of IREE's tools writes, and reports its dispatches as spans.
//
// The stock runtime calls nothing that could be hooked around a dispatch. But it can time them, and
// its tools write those times out after each inference, through fwrite.
#include "adapters/iree/iree.h"

#include <atomic>
#include <cerrno>
#include <cstdio>

#include "adapters/common/choice.h"
#include "adapters/iree/profile.h"
#include "adapters/loader/hook.h"
#include "adapters/registry.h"

namespace opstat::adapters {
namespace {

// The runtime has only one thread write a profile at a time.
iree::Profile profile;
std::atomic<FILE*> profile_file = nullptr;
bool discards = false;

bool is_unread(FILE* file) {
  std::array<char, 64> path{};
  const Text<64> link("/proc/self/fd/", fileno(file));
  return readlink(link.c_str(), path.data(), path.size() - 1) > 0 &&
         std::string_view(path.data())
             .starts_with(Text<64>("/memfd:", kUnreadProfile, " ").c_str());
}

size_t on_write(size_t (*original)(const void*, size_t, size_t, FILE*), const void* data,
                size_t size, size_t count, FILE* file) {
  const std::string_view bytes(static_cast<const char*>(data), size * count);
  if (file != profile_file) {
    if (profile_file || !iree::Profile::starts_with(bytes))
      return original(data, size, count, file);
    profile_file = file;
    discards = is_unread(file);
  }
  const int saved = errno;
  const bool discarded = discards;
  if (!profile.add(bytes)) profile_file = nullptr;
  errno = saved;
  return discarded ? count : original(data, size, count, file);
}

}  // namespace

void hook_iree(const Module& module) {
  const bool is_tool =
      !*module.path() && std::string_view(program_invocation_short_name).starts_with("iree-");
  if (!is_tool && !is_named("iree")) return;
  module.for_each_import([&](const Import& import) {
    if (import.name == "fwrite") Hook<on_write>::install(module, import);
  });
}

}  // namespace opstat::adapters
