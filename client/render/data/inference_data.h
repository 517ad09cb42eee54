// The slowest inferences and requests, in JSON and CSV.
#pragma once

#include <nlohmann/json.hpp>

#include "client/model/query.h"

namespace opstat::client {

// The mean counts of some calls, by event.
nlohmann::ordered_json means_json(const v1::Process& process, const v1::Tail::Calls& calls,
                                  const char* key);

nlohmann::ordered_json inferences_json(const v1::Process& process, bool of_requests);
// The header, and the lines.
std::pair<std::string, std::string> inferences_csv(const v1::Report& report, bool of_requests);

}  // namespace opstat::client
