// Turns a window's sums into the report that viewers get.
#pragma once

#include "profile/aggregate/aggregator.h"

namespace opstat::v1 {
class Process;
}

namespace opstat::profile {

struct Closing {
  uint64_t end_ns = 0;
  EventMask available = 0;
  // What the counters saw beyond the window's calls and remainders.
  Counts outside_ops;
  Counts unattributed;
  // Events of which the samples fell far short of the counters.
  EventMask badly_sampled = 0;
  EventMask multiplexed = 0;  // on threads without markers
  Counts sample_size;         // the mean count that a sample stands for
  bool simulated = false;
  bool brief = false;  // no ops, rows or misuses
};

// Fills in the summaries, ops, rows, and the numbers of calls.
void describe(const Window& window, const Names& names, const Closing& closing, v1::Process& out);

}  // namespace opstat::profile
