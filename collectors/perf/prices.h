// Measures what the kernel's records cost the program that they are of. That depends on the
// machine: an interrupt takes a virtual machine several times as long as a physical one.
#pragma once

#include "collectors/perf/opener.h"

namespace opstat::collectors {

struct RecordPrices {
  double fault_ns = 0;
  double sample_ns = 0;
  double switch_ns = 0;
};

// It does the same work with and without records, on threads of its own, for a few milliseconds.
Result<RecordPrices> measure_record_prices(EventOpener& opener);

}  // namespace opstat::collectors
