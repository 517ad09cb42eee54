// The order of --sort: the largest first, or by name.
#pragma once

#include "client/model/view.h"
#include "os/error.h"

namespace opstat::client {

// If the wanted key was not counted, it falls back to cache misses, CPU time and wall time, in
// turn.
RowOrder choose_order(const View& view, const std::optional<SortKey>& wanted);

// The rows' indices, in the view's order. Rows that are equal in it keep their own.
std::vector<size_t> rank(const View& view, const std::vector<const ReportRow*>& rows);
std::vector<size_t> rank(const View& view, const std::vector<ReportRow>& rows);

// Refuses to sort by an event that is not one of these.
Result<> check_sort(const Query& query, const std::vector<std::string>& event_names);
// The same for the report's events, if it has any.
Result<> check_sort(const Query& query, const v1::Report& report);

}  // namespace opstat::client
