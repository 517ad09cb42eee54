// Judges how much of a process's CPU time its ops explain. docs/phases.md has the rules.
#pragma once

#include "profile/report/describer.h"

namespace opstat::profile {

// All of a window, or if it has inferences, all that follows the load.
struct CoveredTime {
  AllTables tables;
  uint64_t wall_ns = 0;
  AllTables outside_inferences{};
  uint64_t cpu_ns_after_inferences = 0;
};

// Also notes the threads without markers that seem to have nothing to do with the ops. `out` must
// list the threads.
void describe_coverage(const CoveredTime& time, size_t cpu_time, v1::Process& out);

}  // namespace opstat::profile
