#pragma once

#include "daemon/serve/control_thread.h"

namespace opstat::daemon {

struct Settings {
  // A daemon that `opstat run` starts has a parent_fd. It sends a byte there when it is ready, and
  // ends and removes its folder when that is closed.
  ControlOptions front;
  // With neither of these, it starts a broker itself.
  int broker_fd = -1;
  std::string broker_socket;
  // Whom to become, with the group of that number, once the sockets and the broker are there.
  std::optional<uid_t> user;
};

// Serves until it is told to stop.
Result<> serve(const Settings& settings);

}  // namespace opstat::daemon
