#pragma once

namespace opstat::adapters {

// Marks every op of the libtorch_cpu.so that has been loaded from this path.
void start_pytorch(const char* library_path);

}  // namespace opstat::adapters
