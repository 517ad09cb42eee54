// The order of --sort: the largest first, or by name.
#pragma once

#include "client/model/view.h"
#include "os/error.h"

namespace opstat::client {

// If the wanted key was not counted, it falls back to cache misses, CPU time and wall time, in
// turn.
RowOrder choose_order(const View& view, const std::optional<SortKey>& wanted);

// In the view's order.
bool comes_before(const View& view, const ReportRow& a, const ReportRow& b);

// Refuses to sort by an event that is not one of these.
Result<> check_sort(const Query& query, const std::vector<std::string>& event_names);
// The same for the report's events, if it has any.
Result<> check_sort(const Query& query, const v1::Report& report);

}  // namespace opstat::client
