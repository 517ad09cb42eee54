#include "daemon/processes/pods.h"

#include "tests/catch.h"

namespace opstat::daemon {
namespace {

const std::string kContainerId = "0123456789abcdef" + std::string(48, 'c');
const std::string kOtherId(64, 'd');

TEST_CASE("A container's id is found in the cgroups of each driver and runtime") {
  const std::string slice =
      "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod2c48913c_b29f.slice/";
  const std::vector<std::string> cgroups{
      "/kubepods/besteffort/pod2c48913c-b29f/" + kContainerId,
      slice + "cri-containerd-" + kContainerId + ".scope",
      slice + "docker-" + kContainerId + ".scope",
      slice + "crio-" + kContainerId + ".scope/container",
      slice + "crio-" + kContainerId + ".scope/" + kOtherId,
      "/system.slice/containerd.service/kubepods-pod2c48.slice:cri-containerd:" + kContainerId,
      "/docker/" + kOtherId + "/kubelet.slice/kubelet-kubepods.slice/crio-" + kContainerId,
  };
  for (const std::string& cgroup : cgroups) {
    CAPTURE(cgroup);
    CHECK(std::string(container_id_in(cgroup)) == kContainerId);
  }
  for (const std::string& cgroup : {std::string(), slice, "/docker/" + kContainerId,
                                    slice + kContainerId + "0", slice + ".scope"}) {
    CAPTURE(cgroup);
    CHECK(container_id_in(cgroup).empty());
  }
}

TEST_CASE("A static pod's hash is not taken for a container's id") {
  CHECK(std::string(container_id_in("/kubepods/pod" + std::string(32, 'a') + "/" + kContainerId)) ==
        kContainerId);
}

}  // namespace
}  // namespace opstat::daemon
