#pragma once

#include <opstat/opstat.h>

#include "adapters/loader/module.h"

namespace opstat::adapters {

// Marks every op of a libtorch_cpu.so whose constructors have run.
void start_pytorch(const Module& library);

// Begins a call of a torch.nn.Module. `input` is a c10::TensorImpl, or null.
void begin_module(opstat_op module, const void* input);

}  // namespace opstat::adapters
