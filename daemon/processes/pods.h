// Which Kubernetes container a process is in. Its cgroup has the container's id, and the kubelet
// puts that id and the names together in a file's name, so no right to the API server is needed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opstat::daemon {

struct Pod {
  auto operator<=>(const Pod&) const = default;

  std::string name_space;
  std::string name;
  std::string container;
};

// Empty if the cgroup is not that of a pod's container, or below it.
std::string_view container_id_in(std::string_view cgroup);

// The folder is the kubelet's /var/log/containers. A container is in it from just after its start.
std::optional<Pod> find_pod(const std::string& logs, std::string_view cgroup);

}  // namespace opstat::daemon
