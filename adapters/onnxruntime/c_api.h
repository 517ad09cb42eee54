#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// Gives every session of this libonnxruntime.so opstat's provider, and has every run profiled.
void hook_onnxruntime(const Module& library);

}  // namespace opstat::adapters
