// Runs a command and makes its report: with a daemon's counters, or with Callgrind's simulation.
#pragma once

#include "client/launch/run_options.h"
#include "client/model/trace.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

struct RunOutcome {
  Result<v1::Report> report;
  std::optional<Result<int>> status;  // as waitpid gives it, unless it never came to running
  Result<> capture{};
  std::vector<Trace> traces{};  // if they were asked for; the report then has no calls
  std::optional<Result<std::string>> gpu_capture{};  // a sentence on it, if one was asked for
};

class Capture;

// It adds the default events of --simulate.
Result<> prepare_options(RunOptions& options, const Query& query);

RunOutcome count_command(const RunOptions& options, const Query& query, bool traced = false);

// The part of count_command that is for --simulate. The records go to `capture`, and it has no
// report.
RunOutcome simulate_command(const RunOptions& options, Capture& capture);

}  // namespace opstat::client
