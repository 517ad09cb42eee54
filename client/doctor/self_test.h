// Ops with known answers, which `opstat doctor` counts as it would any program's.
#pragma once

#include <cstdint>

namespace opstat::client {

inline constexpr uint64_t kLoopInstructions = 10'000'000;
inline constexpr uint64_t kChasedPointers = 1'000'000;
inline constexpr uint64_t kTouchedPages = 1000;

// Makes one call each of "loop", "chase-small", "chase-large" and "touch", and 100 of "empty"
// inside one of "around-empty".
void run_self_test();

}  // namespace opstat::client
