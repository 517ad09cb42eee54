#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// Marks the events of Arm NN's profiler, in its library and in each of its back ends.
void hook_armnn(const Module& module);

}  // namespace opstat::adapters
