// A process's inferences in the order of time, as the data of assets/timeline.js.
#pragma once

#include <nlohmann/json.hpp>

#include "opstat/v1/report.pb.h"

namespace opstat::client {

nlohmann::json timeline_of(const v1::SingleInferences& inferences);

}  // namespace opstat::client
