#include "client/launch/environment.h"

#include <algorithm>
#include <filesystem>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {

Environment::Environment(const std::string& daemon_folder) {
  for (char** each = environ; *each; ++each) entries_.emplace_back(*each);
  std::error_code ignored;
  set("OPSTAT_DIR", std::filesystem::absolute(daemon_folder, ignored).string());
}

// Returns the variable's "NAME=value", which it adds if it must.
std::string& Environment::entry(std::string_view name) {
  const std::string start = fmt::format("{}=", name);
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const std::string& each) { return each.starts_with(start); });
  return found == entries_.end() ? entries_.emplace_back(start) : *found;
}

void Environment::set(std::string_view name, std::string_view value) {
  entry(name) = fmt::format("{}={}", name, value);
}

// At the end, so that the user's own choices come first.
void Environment::append(std::string_view name, std::string_view item) {
  std::string& list = entry(name);
  list += fmt::format("{}{}", list.size() == name.size() + 1 ? "" : ":", item);
}

Result<> Environment::preload(std::string_view name) {
  const std::filesystem::path library = std::filesystem::path(os::program_folder()).parent_path() /
                                        fmt::format("lib/opstat/libopstat-{}.so", name);
  const std::string path = library;
  if (access(path.c_str(), R_OK) != 0 || path.find_first_of(":;") != std::string::npos) {
    return fail("cannot preload {}: it is missing, or its path has a colon or semicolon",
                os::printable(path));
  }
  // LD_PRELOAD ends a path at a space, and LD_LIBRARY_PATH does not.
  const bool has_space = path.find(' ') != std::string::npos;
  if (has_space) append("LD_LIBRARY_PATH", library.parent_path().string());
  append("LD_PRELOAD", has_space ? library.filename().string() : path);
  // A program built with ASan refuses to start behind any preloaded library. Ours replace nothing.
  append("ASAN_OPTIONS", "verify_asan_link_order=0");
  return {};
}

}  // namespace opstat::client
