#include "daemon/trust/identity.h"

#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

using FileKind = os::FileRequest::Kind;

// Of the outermost one below ours.
std::optional<uid_t> maker_of(os::Fd user_namespace) {
  std::optional<uid_t> maker;
  // The kernel gives no parent of our own.
  while (os::Fd parent{ioctl(user_namespace.get(), NS_GET_PARENT)}) {
    ioctl(user_namespace.get(), NS_GET_OWNER_UID, &maker.emplace());
    user_namespace = std::move(parent);
  }
  return maker == 0U ? std::nullopt : maker;
}

Result<Identity> identify(uint32_t pid, uid_t uid, const FileOpener& open) {
  Identity identity{uid};
  const size_t depth = os::ids_of(pid).size();
  struct stat status {};
  if (depth == 0) return fail_errno("it has ended", ESRCH);
  if (depth > 1) {
    auto its = open({.kind = FileKind::kPidNamespace, .pid = pid});
    if (!its || fstat(its->get(), &status) != 0)
      return fail_errno("its container is unknown", ESRCH);
    identity.pid_namespace = status.st_ino;
    identity.pin.fd = std::make_shared<os::Fd>(std::move(*its));
  }
  // No user but root can make a namespace whose map reads as ours does.
  static const auto kOwnMap = os::read_file("/proc/self/uid_map");
  if (os::read_file(fmt::format("/proc/{}/uid_map", pid)) == kOwnMap) return identity;
  return open({.kind = FileKind::kUserNamespace, .pid = pid}).map([&](os::Fd its) {
    identity.maker = maker_of(std::move(its));
    return identity;
  });
}

}  // namespace

Result<Identity> Identity::of_process(uint32_t pid, const FileOpener& open) {
  const auto uid = os::who_may_inspect(pid);
  return uid ? identify(pid, *uid, open) : fail_errno("it has ended", ESRCH);
}

Result<Identity> Identity::of_peer(const os::Peer& peer, const FileOpener& open) {
  // One without a pid is outside the container that the daemon itself is in.
  return peer.pid ? identify(peer.pid, peer.uid, open) : Identity{peer.uid};
}

std::optional<uint32_t> find_process(const Identity& caller, uint32_t pid, const FileOpener& open) {
  if (caller.pid_namespace == 0) return pid;
  const std::vector<std::string> names = os::list_folder("/proc");
  for (auto name = names.rbegin(); name != names.rend(); ++name) {  // it is likely to be new
    const auto ours = static_cast<uint32_t>(os::parse_number(*name).value_or(0));
    if (ours && os::own_pid_of(ours) == pid &&
        identify(ours, 0, open).value_or(Identity{}).pid_namespace == caller.pid_namespace) {
      return ours;
    }
  }
  return std::nullopt;
}

}  // namespace opstat::daemon
