#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// Each shows a module to the adapters: the one with this address, whose constructors are about to
// run, or one whose constructors have run.
void hook_loading(const void* address);
void hook_constructed(const Module& module);

}  // namespace opstat::adapters
