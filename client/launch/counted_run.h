// Runs a command and makes its report: with a daemon's counters, or with Callgrind's simulation.
#pragma once

#include <memory>

#include "client/commands/commands.h"
#include "client/launch/private_daemon.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

struct Outcome {
  Result<v1::Report> report;
  std::optional<Result<int>> status;  // as waitpid gives it, unless it never came to running
};

Outcome count_command(const RunOptions& options, const ViewOptions& view = {});
Outcome simulate_command(const RunOptions& options);

// The service, or a private daemon for as long as this lives.
struct ChosenDaemon {
  static Result<ChosenDaemon> choose(const DaemonOptions& options);

  std::string folder;
  std::unique_ptr<PrivateDaemon> started;
};

}  // namespace opstat::client
