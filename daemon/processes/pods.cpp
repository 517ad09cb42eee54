#include "daemon/processes/pods.h"

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

constexpr size_t kIdDigits = 64;
// The kubelet cuts a file's name to 255 bytes, and with it the id.
constexpr size_t kFewestIdDigits = 12;

// It is "ID" with the driver cgroupfs, and such as "cri-containerd-ID.scope" with systemd.
std::string_view id_in_name(std::string_view name) {
  if (name.ends_with(".scope")) name.remove_suffix(6);
  const std::string_view digits = name.substr(name.find_last_not_of("0123456789abcdef") + 1);
  return digits.size() == kIdDigits ? digits : "";
}

// The file is called POD_NAMESPACE_CONTAINER-ID.log, and no name has an underscore.
std::optional<Pod> pod_of_log(std::string_view file, std::string_view id) {
  const size_t dash = file.rfind('-');
  if (dash == std::string_view::npos || !file.ends_with(".log")) return std::nullopt;
  const std::string_view digits = file.substr(dash + 1, file.size() - dash - 5);
  if (digits.size() < kFewestIdDigits || !id.starts_with(digits)) return std::nullopt;
  const auto names = os::split(file.substr(0, dash), '_');
  if (names.size() != 3) return std::nullopt;
  return Pod{os::printable(names[1]), os::printable(names[0]), os::printable(names[2])};
}

}  // namespace

// The first id below the pods' cgroup counts. One above is that of a node that is itself a
// container, and a container may give the cgroups below its own any names.
std::string_view container_id_in(std::string_view cgroup) {
  const size_t pods = cgroup.find("kubepods");
  if (pods == std::string_view::npos) return "";
  for (const std::string_view name : os::split(cgroup.substr(pods), '/')) {
    if (const std::string_view id = id_in_name(name); !id.empty()) return id;
  }
  return "";
}

std::optional<Pod> find_pod(const std::string& logs, std::string_view cgroup) {
  const std::string_view id = container_id_in(cgroup);
  if (id.empty()) return std::nullopt;
  for (const std::string& file : os::list_folder(logs)) {
    if (auto pod = pod_of_log(file, id)) return pod;
  }
  return std::nullopt;
}

}  // namespace opstat::daemon
