// Measures this machine's limits of arithmetic and of memory. docs/roofs.md has the method.
#pragma once

#include "opstat/v1/report.pb.h"
#include "os/error.h"

namespace opstat::client::roofs {

// It keeps all the CPUs that this process may use busy for a few seconds.
Result<v1::Roofs> measure_roofs();

// The threads of the largest team that it would measure.
size_t largest_team();

}  // namespace opstat::client::roofs
