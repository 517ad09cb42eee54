// An execution provider that takes no node. It exists for its profiler, which the runtime calls
// around every node of a run that is profiled.
#pragma once

#include <cstddef>

#include "adapters/common/choice.h"

namespace opstat::adapters {

// Says which model this thread's next session is of: by its path, or with null by its contents.
OPSTAT_EXPORT void opstat_onnxruntime_expect(const char* path, const char* contents, size_t bytes);

// A run that fails may leave events open. Those are closed down to the depth from before the run.
OPSTAT_EXPORT size_t opstat_onnxruntime_depth();
OPSTAT_EXPORT void opstat_onnxruntime_unwind(size_t depth);

}  // namespace opstat::adapters
