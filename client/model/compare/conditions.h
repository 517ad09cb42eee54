#pragma once

#include "client/model/compare/comparison.h"

namespace opstat::client {

// Fills in the metrics that all the runs have, and what else differs between them or limits them.
Result<> compare_conditions(const Comparison::Sides& sides, Comparison& out);

}  // namespace opstat::client
