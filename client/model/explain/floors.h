// Works out the least time that each row's stated work needs. It does so for each nesting path,
// where the data type, the threads and the distance between two uses of the data are all plain.
// Layers and blocks then sum their paths' floors along with the work. docs/explain.md has the
// model.
#pragma once

#include <span>

#include "client/model/explain/roof_lookup.h"
#include "client/model/explain/row_sets.h"

namespace opstat::client {

// How many threads have a call open, on average since the load.
size_t callers_at_once(const v1::Process& process);

// Sets Row.floor. The rows must have their multiplies already.
void add_floors(const v1::Process& process, std::span<const RowSet> sets, const RoofLookup& roofs);

}  // namespace opstat::client
