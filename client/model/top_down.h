// Level 1 of the top-down method: what became of a core's issue slots. Each kind of core has its
// own formula, which docs/events.md gives.
#pragma once

#include "client/model/metric_inputs.h"

namespace opstat::client {

struct TopDownShares {
  Quantity retiring;
  Quantity bad_speculation;
  Quantity frontend_bound;
  Quantity backend_bound;
};

TopDownShares top_down_shares(const MetricInputs& inputs);

}  // namespace opstat::client
