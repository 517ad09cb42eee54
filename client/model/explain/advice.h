// Applies each rule to each phase, and keeps the few pieces of advice that are worth the most.
#pragma once

#include "client/model/explain/explanation.h"

namespace opstat::client {

std::vector<Advice> find_advice(const Explanation& explanation, const v1::Roofs& roofs);

}  // namespace opstat::client
