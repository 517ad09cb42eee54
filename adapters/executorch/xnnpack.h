// Marks the operators inside a call of ExecuTorch's XNNPACK delegate.
#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters::executorch {

// For a module that holds the delegate.
void hook_xnnpack(const Module& module);

// The name of the delegate call that this thread is in, or null.
inline thread_local constinit const char* open_delegate = nullptr;

}  // namespace opstat::adapters::executorch
