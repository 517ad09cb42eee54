#include "client/launch/environment.h"

#include <algorithm>
#include <filesystem>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {

std::optional<std::string> Environment::get(std::string_view name) const {
  if (const auto changed = changes_.find(name); changed != changes_.end()) return changed->second;
  const char* value = secure_getenv(std::string(name).c_str());
  return value ? std::optional<std::string>(value) : std::nullopt;
}

void Environment::set(std::string_view name, std::string_view value) {
  changes_[std::string(name)] = value;
}

void Environment::add(std::string_view name, std::string_view item, bool in_front) {
  const std::string list = get(name).value_or("");
  const auto items = os::split(list, ':');
  if (list.empty() || std::count(items.begin(), items.end(), item) > 0) {
    set(name, list.empty() ? item : list);
  } else {
    set(name, in_front ? fmt::format("{}:{}", item, list) : fmt::format("{}:{}", list, item));
  }
}

void Environment::use_daemon(const std::string& folder) {
  std::error_code ignored;
  set("OPSTAT_DIR", std::filesystem::absolute(folder, ignored).string());
}

std::vector<std::string> Environment::entries() const {
  std::vector<std::string> all;
  for (char** each = environ; *each; ++each) {
    const std::string_view entry = *each;
    if (!changes_.contains(entry.substr(0, entry.find('=')))) all.emplace_back(entry);
  }
  for (const auto& [name, value] : changes_) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

Result<std::string> installed_file(std::string_view name) {
  const std::string path =
      std::filesystem::path(os::program_folder()).parent_path() / "lib/opstat" / name;
  if (access(path.c_str(), R_OK) != 0 || path.find_first_of(":;") != std::string::npos) {
    return fail("cannot preload {}: it is missing, or its path has a colon or semicolon",
                os::printable(path));
  }
  return path;
}

Result<> Environment::preload(std::string_view name) {
  const auto found = installed_file(fmt::format("libopstat-{}.so", name));
  if (!found) return fail(found.error());
  const std::string& path = *found;
  const std::filesystem::path library = path;
  // LD_PRELOAD ends a path at a space, and LD_LIBRARY_PATH does not.
  const bool has_space = path.find(' ') != std::string::npos;
  if (has_space) append("LD_LIBRARY_PATH", library.parent_path().string());
  append("LD_PRELOAD", has_space ? library.filename().string() : path);
  // A program built with ASan refuses to start behind any preloaded library. Ours replace nothing.
  append("ASAN_OPTIONS", "verify_asan_link_order=0");
  return {};
}

}  // namespace opstat::client
