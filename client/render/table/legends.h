#pragma once

#include "client/render/table/page.h"

namespace opstat::client {

// Explains the marks ? and ±?, if the columns have them.
Page mark_legends(const std::vector<Column>& columns);

}  // namespace opstat::client
