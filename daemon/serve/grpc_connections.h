#pragma once

#include <fcntl.h>

#include "daemon/trust/acceptor.h"

namespace opstat::daemon {

// The connections that gRPC has. It does not say when one ends, so this keeps a copy of each
// descriptor, and the connection's leases, until it hangs up.
class GrpcConnections {
 public:
  explicit GrpcConnections(EventLoop& loop) : loop_(loop) {}

  // Returns the descriptor for gRPC.
  os::Fd add(Connection connection) {
    os::Fd copy(fcntl(connection.socket.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy) return copy;
    const auto kept = kept_.emplace(kept_.end(), std::move(connection), nullptr);
    kept->second = loop_.watch(kept->first.socket.get(), EventLoop::Trigger::kWhileClosed,
                               [this, kept] { kept_.erase(kept); });
    return copy;
  }

  bool empty() const { return kept_.empty(); }

 private:
  EventLoop& loop_;
  std::list<std::pair<Connection, EventLoop::Watch>> kept_;
};

}  // namespace opstat::daemon
