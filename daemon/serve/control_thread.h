// The daemon's second thread. It lets viewers in, reloads the configuration and answers systemd, so
// that none of these, nor a slow directory server, holds up the counting.
#pragma once

#include "daemon/config/config.h"

namespace opstat::daemon {

struct ControlOptions {
  Config config;
  std::function<Result<Config>()> reload;  // without it, SIGHUP stops the daemon
  std::string dir;
  int parent_fd = -1;
};

// Before any thread is started.
os::Fd catch_signals();

// Returns when the daemon is to stop, and every call has ended.
Result<> run_control_thread(const ControlOptions& options, os::Fd signals, os::Fd api,
                            Counting& counting);

}  // namespace opstat::daemon
