#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters::ort {

// Makes the workers of the runtime's thread pools help the node that starts each parallel loop.
// Returns false if this build's pools are not as opstat knows them.
bool mark_pools(const Module& runtime);

}  // namespace opstat::adapters::ort
