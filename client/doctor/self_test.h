// Ops with known answers, which `opstat doctor` counts as it would any program's.
//
// They run once on each kind of core. Where there are several kinds, an op's type is its PMU's
// name.
#pragma once

#include <cstdint>

namespace opstat::client {

// Of one call. Half of a loop's instructions are branches.
inline constexpr uint64_t kLoopInstructions = 10'000'000;
inline constexpr uint64_t kChasedPointers = 250'000;
inline constexpr uint64_t kStreamedBytes = 32'000'000;
inline constexpr uint64_t kTouchedPages = 1000;
inline constexpr uint64_t kRandomBranches = 250'000;  // half of them cannot be predicted
inline constexpr uint64_t kEmptyCalls = 100;

// Makes one call each of "loop", "touch", "random-branches", "chase-small" (8 KB, within the L1),
// "chase-medium" (192 KB, within the L2), "chase-large" (in no cache) and "stream" (which reads
// memory that is in no cache, in order), and the calls of "empty" inside one of "around-empty".
void run_self_test();

// Calls "loop", "unmarked-loop" and "unmarked-chase", each for long enough to be sampled. The last
// two are "loop" and "chase-large", done by a thread without markers.
void run_sampled_self_test();

}  // namespace opstat::client
