// A comparison for programs and spreadsheets.
#pragma once

#include "client/model/compare/gate.h"

namespace opstat::client {

std::string diff_json(const Comparison& comparison, const Gate& gate);
std::string diff_csv(const Comparison& comparison);

}  // namespace opstat::client
