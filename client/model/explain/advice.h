// The causes of slowness that `opstat explain` knows. Each is a rule that looks at one phase.
#pragma once

#include "client/model/explain/explanation.h"
#include "client/model/explain/roof_lookup.h"

namespace opstat::client {

std::vector<Advice> find_advice(const Explanation& explanation, const v1::Roofs& roofs);

}  // namespace opstat::client
