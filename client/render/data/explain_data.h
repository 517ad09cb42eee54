// What `opstat explain` adds to a report's JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "client/model/query.h"
#include "client/model/report_row.h"

namespace opstat::client {

// Adds `limit` and `isa`, as far as they are known.
void add_limit_json(const ReportRow& row, nlohmann::ordered_json& json);
// Adds `ceilings`, `advice` and, if there is no advice, `verdict`.
void add_explanation_json(const v1::Process& process, const v1::Roofs& roofs, const Query& query,
                          nlohmann::ordered_json& json);

}  // namespace opstat::client
