// All that is needed from a machine to confirm opstat on its CPU. docs/troubleshooting.md describes
// it.
#pragma once

#include "client/doctor/checks.h"

namespace opstat::client {

std::string doctor_json(const Examination& found, const std::vector<Check>& checks);

}  // namespace opstat::client
