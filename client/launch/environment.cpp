#include "client/launch/environment.h"

#include <algorithm>
#include <filesystem>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Environment = std::vector<std::string>;

// Returns the variable's "NAME=value", which it adds if it must.
std::string& entry(Environment& environment, std::string_view name) {
  const std::string start = fmt::format("{}=", name);
  const auto found = std::find_if(environment.begin(), environment.end(),
                                  [&](const std::string& each) { return each.starts_with(start); });
  return found == environment.end() ? environment.emplace_back(start) : *found;
}

// At the end, so that the user's own choices come first.
void append(Environment& environment, std::string_view name, std::string_view item) {
  std::string& list = entry(environment, name);
  list += fmt::format("{}{}", list.size() == name.size() + 1 ? "" : ":", item);
}

Result<> add_adapters(Environment& environment) {
  const std::filesystem::path library = std::filesystem::path(os::program_folder()).parent_path() /
                                        "lib/opstat/libopstat-adapters.so";
  const std::string path = library;
  if (access(path.c_str(), R_OK) != 0 || path.find_first_of(":;") != std::string::npos) {
    return fail(
        "cannot preload {}: it is missing, or its path has a colon or semicolon; --adapter none "
        "runs without it",
        os::printable(path));
  }
  // LD_PRELOAD ends a path at a space, and LD_LIBRARY_PATH does not.
  const bool has_space = path.find(' ') != std::string::npos;
  if (has_space) append(environment, "LD_LIBRARY_PATH", library.parent_path().string());
  append(environment, "LD_PRELOAD", has_space ? library.filename().string() : path);
  // A program built with ASan refuses to start behind any preloaded library. Ours replaces nothing.
  append(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
  return {};
}

}  // namespace

Result<Environment> command_environment(const std::string& daemon_folder, bool adapters) {
  Environment environment;
  for (char** each = environ; *each; ++each) environment.emplace_back(*each);
  std::error_code ignored;
  entry(environment, "OPSTAT_DIR") =
      "OPSTAT_DIR=" + std::filesystem::absolute(daemon_folder, ignored).string();
  if (!adapters) return environment;
  return add_adapters(environment).map([&] { return environment; });
}

}  // namespace opstat::client
