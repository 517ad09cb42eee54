#pragma once

#include "daemon/attach/plan.h"

namespace opstat::daemon {

struct Settings {
  std::string dir;
  CountingOptions counting;
  bool kernel_clock = false;
  size_t flight_recorder_mb = 32;
  // For a daemon that `opstat run` starts. It sends a byte on the first when it is ready, and ends
  // and removes its folder when that is closed.
  int parent_fd = -1;
  int broker_fd = -1;
};

// Serves until it is told to stop.
Result<> serve(const Settings& settings);

}  // namespace opstat::daemon
