#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// Marks every op of a libtorch_cpu.so whose constructors have run.
void start_pytorch(const Module& library);

}  // namespace opstat::adapters
