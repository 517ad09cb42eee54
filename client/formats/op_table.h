#pragma once

#include "client/analysis/view.h"
#include "client/formats/page.h"

namespace opstat::client {

// A view's lines, with the rows that make them add up to the total. Per iteration, if it has any.
Page op_table(const View& view, const ViewOptions& options);

}  // namespace opstat::client
