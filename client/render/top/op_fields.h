// The table of a listing: its rows as rates and shares.
#pragma once

#include "client/render/top/fields.h"
#include "client/render/top/trend.h"

namespace opstat::client::top {

// What adds up to the total with the ops, and then that.
std::vector<ReportRow> closing_rows(const Listing& listing);

// Only `count` rows from `first` are formatted, and then the closing ones. `trends` may be null.
std::vector<Field> op_fields(const Listing& listing, size_t first, size_t count,
                             const std::vector<ReportRow>& closing, const Trends* trends);

}  // namespace opstat::client::top
