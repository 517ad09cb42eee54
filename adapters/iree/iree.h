#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// A file in memory with this name stays empty.
inline constexpr const char* kUnreadProfile = "opstat-iree";

// Listens to the profile that one of IREE's tools writes, and reports its dispatches as spans.
void hook_iree(const Module& module);

}  // namespace opstat::adapters
