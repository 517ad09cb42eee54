// Whose a process is, who is calling, and what the one may do with the other.
#pragma once

#include <functional>
#include <optional>

#include "daemon/trust/account.h"
#include "os/process_file.h"
#include "os/socket.h"

namespace opstat::daemon {

using FileOpener = std::function<Result<os::Fd>(const os::FileRequest&)>;

// A user, and the container that they are in.
struct Identity {
  // A process that is closed to its own user, as a set-gid one is, is root's.
  static Result<Identity> of_process(uint32_t pid, const FileOpener& open);
  static Result<Identity> of_peer(const os::Peer& peer, const FileOpener& open);

  // Whether the kernel would let this user inspect the other's processes, wherever they are.
  bool owns(const Identity& other) const {
    return uid == 0 || uid == other.uid || (other.uid != 0 && uid == other.maker);
  }
  // Whose limits hold.
  uid_t payer() const {
    return maker.value_or(uid == 0 && pid_namespace ? Accounts::kContainedRoot : uid);
  }
  auto operator<=>(const Identity&) const = default;

  uid_t uid = 0;
  uint64_t pid_namespace = 0;  // its inode; 0 is the daemon's
  // The user, other than root, who made the user namespace: a rootless container is theirs.
  std::optional<uid_t> maker{};

  // Holds the pid namespace, whose inode would otherwise pass to the next container.
  struct Pin {
    std::strong_ordering operator<=>(const Pin& /*other*/) const {
      return std::strong_ordering::equal;
    }
    bool operator==(const Pin& /*other*/) const { return true; }
    std::shared_ptr<os::Fd> fd;
  } pin{};
};

struct Caller {
  bool controls(const Identity& owner) const {
    return reaches(owner) && (controls_all || identity.owns(owner));
  }
  bool sees(const Identity& owner) const { return controls(owner) || (reaches(owner) && sees_all); }
  // From inside a container, even root reaches only that container.
  bool reaches(const Identity& owner) const {
    return identity.pid_namespace == 0 || identity.pid_namespace == owner.pid_namespace;
  }

  auto operator<=>(const Caller&) const = default;

  Identity identity;
  bool sees_all = false;
  bool controls_all = false;
  bool counts_kernel = false;
  std::string remote_name{};  // from its certificate
};

// Our id for the process that has this one in the caller's pid namespace.
std::optional<uint32_t> find_process(const Identity& caller, uint32_t pid, const FileOpener& open);

}  // namespace opstat::daemon
