// The table of a listing: its rows as rates and shares.
#pragma once

#include "client/top/fields.h"
#include "client/top/trend.h"

namespace opstat::client::top {

// What adds up to the total with the ops, and then that.
std::vector<Line> closing_lines(const Listing& listing);

// Only `count` lines from `first` are formatted, and then the closing ones. `trends` may be null.
std::vector<Field> op_fields(const Listing& listing, size_t first, size_t count,
                             const std::vector<Line>& closing, const Trends* trends);

}  // namespace opstat::client::top
