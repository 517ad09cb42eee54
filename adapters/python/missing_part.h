#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// It takes any module, as that is loaded.
void check_python_part(const Module& module);

}  // namespace opstat::adapters
