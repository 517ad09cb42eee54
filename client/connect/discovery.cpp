#include "client/connect/discovery.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "os/procfs.h"
#include "os/socket.h"
#include "os/text.h"
#include "os/variables.h"

namespace opstat::client {
namespace {

// The best first.
std::vector<std::string> private_roots() {
  constexpr size_t kLongest = 70;  // leaves room in a socket's path for the rest
  std::vector<std::string> roots;
  const std::string runtime = os::variable("XDG_RUNTIME_DIR");
  if (runtime.starts_with('/') && runtime.size() <= kLongest) roots.push_back(runtime + "/opstat");
  roots.push_back(fmt::format("/tmp/opstat-{}", geteuid()));
  return roots;
}

// Anyone may have made a folder in /tmp, to pose as our daemon.
bool is_ours_alone(const std::string& folder) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

bool has_daemon(const std::string& folder) {
  return os::connect_to(folder + "/api.sock", SOCK_STREAM).has_value();
}

Result<std::vector<Endpoint>> find_daemons(const Endpoint& asked) {
  if (asked.is_remote()) return std::vector{asked};
  std::vector<Endpoint> found;
  const auto service = os::connect_to(os::service_folder() + "/api.sock", SOCK_STREAM);
  if (service) found.push_back({os::service_folder()});
  const bool is_named = !os::variable("OPSTAT_DIR").empty();
  if (service && is_named) return found;
  for (const std::string& root : private_roots()) {
    if (!is_ours_alone(root)) continue;
    for (const std::string& name : os::list_folder(root)) {
      std::string folder = fmt::format("{}/{}", root, name);
      if (has_daemon(folder)) found.push_back({std::move(folder)});
    }
  }
  if (static bool has_told = false; is_named && !found.empty() && !std::exchange(has_told, true)) {
    fmt::print(stderr,
               "opstat: no daemon is in {} (OPSTAT_DIR), so this asks the private one in {}{}\n",
               os::printable(os::service_folder()), os::printable(found.front().folder),
               found.size() > 1 ? fmt::format(", and {} more", found.size() - 1) : "");
  }
  if (!found.empty()) return found;
  return fail(
      "no daemon is running ({}).\n"
      "`opstat run -- COMMAND` and `opstat explain -- COMMAND` need none.\n"
      "If the service is installed, start it with `sudo systemctl start opstatd`.",
      os::printable(service.error().message));
}

Result<std::string> make_private_folder() {
  // Others may pass through, since the command may change its user. The daemon checks who connects.
  constexpr mode_t kMode = 0711;
  std::vector<std::string> roots = private_roots();
  // Root's own runtime folder is closed to the workers of a server that drops its privileges.
  if (struct stat status{}; geteuid() == 0 &&
                            stat(os::variable("XDG_RUNTIME_DIR").c_str(), &status) == 0 &&
                            !(status.st_mode & S_IXOTH))
    std::ranges::reverse(roots);
  for (const std::string& root : roots) {
    if (mkdir(root.c_str(), kMode) == 0) chmod(root.c_str(), kMode);
    std::string folder = root + "/XXXXXX";
    if (!is_ours_alone(root) || !mkdtemp(folder.data())) continue;
    chmod(folder.c_str(), kMode);
    return folder;
  }
  return fail(
      "cannot make a folder of your own in {}; set XDG_RUNTIME_DIR to one that you can write",
      private_roots().back());
}

}  // namespace opstat::client
