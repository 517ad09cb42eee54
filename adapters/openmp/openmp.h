// Makes the threads of each parallel region help the call that starts it.
#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

void hook_openmp(const Module& module);

// For an adapter whose ops run inside one region: each worker calls these around its part.
struct Companion {
  void (*enter)(const void* context) = nullptr;
  void (*leave)() = nullptr;
  const void* context = nullptr;
};

// Of the regions that this thread starts from now on. Returns the one before.
Companion set_companion(Companion companion);

}  // namespace opstat::adapters
