#pragma once

#include "client/launch/counted_run.h"

namespace opstat::client {

// Counts a command from a process of its own, so that this one can go on to start others; it must
// have no second thread. The command gets no input. If it fails, the error ends with its last
// output.
Result<v1::Report> count_quietly(const RunOptions& options, const Query& query);

}  // namespace opstat::client
