// From a query to a report's bytes, in whichever format.
#pragma once

#include "client/render/exports/exports.h"

namespace opstat::client {

// Refuses the options that exclude each other in any command.
Result<> check_choices(const Query& query);

// Refuses what the format cannot show, and has the query ask for what it needs. Before any work.
Result<> prepare_output(Query& query, bool simulated);
// With traces, the report is that of the same replay.
Result<Exported> format_report(const Query& query, const v1::Report& report,
                               const std::vector<Trace>& traces);

}  // namespace opstat::client
