// Three ways to know the code in which a thread pool only waits. Libraries are often stripped.
#pragma once

#include <cstdint>
#include <string_view>

#include "os/fd.h"

namespace opstat::collectors {

// A pool's own library does next to nothing else.
bool is_pool_library(std::string_view path);
bool is_spin_function(std::string_view mangled_name);
// Whether the instruction, or the one before it, is the CPU's hint for spinning.
bool is_at_spin_hint(const os::Fd& file, uint64_t offset);

}  // namespace opstat::collectors
