// An execution provider that takes no node. It exists for its profiler, which the runtime calls
// around every node of a run that is profiled.
#pragma once

#include <cstddef>

#include "adapters/common/choice.h"

namespace opstat::adapters {

// Says which model this thread's next session is of: by its path, or with null by its contents.
OPSTAT_EXPORT void opstat_onnxruntime_expect(const char* path, const char* contents, size_t bytes);

// These enclose a run on its caller's thread. The first returns false if the run is not to be
// profiled, which it does only if it `may_skip`. `size` is that of the inputs, or 0.
bool enter_onnxruntime_run(const void* session, size_t size, bool may_skip);
void leave_onnxruntime_run();

}  // namespace opstat::adapters
