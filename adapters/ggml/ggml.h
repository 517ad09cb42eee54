#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// Marks the nodes that ggml computes on the CPU, and llama.cpp's batches.
void hook_ggml(const Module& module);

}  // namespace opstat::adapters
