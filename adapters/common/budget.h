// Begins and ends the adapters' inferences, and under `opstat env --overhead` chooses those whose
// ops are marked. docs/overhead.md has the method.
#pragma once

#include <cstdint>

#include "adapters/common/memo.h"

namespace opstat::adapters {

bool has_budget();

// What is known of an inference before it runs.
struct InferenceKind {
  Hash hash{};           // of its model and its phase
  uint64_t size = 0;     // such as its tokens; 0 if it is not known
  bool is_long = false;  // as a prefill is, and so always marked
};

struct InferencePlan {
  uint8_t series = 0;  // 0 if it stands only for itself
  bool marks_ops = true;
};

// An inference inside another goes with that one.
InferencePlan plan_inference(const InferenceKind& kind);
void begin_inference(InferencePlan plan, bool models_first);
void end_inference();
// For a new model that may have the hash of an earlier one: each series' next inference is marked.
void restart_all_series();
// For a hook that goes on working after the thread's inference has ended.
void add_cost_around_inference(uint64_t ns);

// False on a thread whose open inference is not to have ops.
inline thread_local constinit bool marks_ops = true;

}  // namespace opstat::adapters
