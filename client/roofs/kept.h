// The roofs as JSON, and the file that keeps them from one command to the next.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>

#include "opstat/v1/report.pb.h"
#include "os/error.h"

namespace opstat::client::roofs {

nlohmann::ordered_json json_of(const v1::Roofs& roofs);

Result<> keep(const v1::Roofs& roofs);
// `cpu` is as in a report. Nothing if the file is missing, damaged, or from another kind of
// machine.
std::optional<v1::Roofs> kept_for(const std::string& cpu);

}  // namespace opstat::client::roofs
