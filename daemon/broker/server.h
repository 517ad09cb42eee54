// The broker's side of its protocol.
#pragma once

#include <optional>

#include "daemon/broker/protocol.h"

namespace opstat::broker {

class Server {
 public:
  // With a user, as under sudo, it opens only user-mode events of that user's threads.
  explicit Server(std::optional<uid_t> only_user);

  // Waits for a request. Returns false once the daemon has gone, or has sent something else.
  bool answer(int socket) const;

 private:
  Result<os::Fd> open_event(const collectors::OpenRequest& request, int leader) const;

  std::optional<uid_t> only_user_;
  std::vector<uint32_t> pmu_types_;
};

}  // namespace opstat::broker
