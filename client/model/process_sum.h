// Adds the workers of a server up as one process, for a table.
#pragma once

#include "client/model/view.h"

namespace opstat::client {

// Whether they are counted in the same way, with the same events.
bool can_be_summed(const Processes& processes);

// Rows of one name and type become one. Percentiles cannot be added up, so the sum has none.
v1::Process sum_of(const Processes& processes);

}  // namespace opstat::client
