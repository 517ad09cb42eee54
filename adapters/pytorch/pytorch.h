#pragma once

#include <opstat/opstat.h>

namespace opstat::adapters {

// Begins a call of a torch.nn.Module. `input` is a c10::TensorImpl, or null.
void begin_module(opstat_op module, const void* input);
void end_module(opstat_op module);

bool marks_pytorchs_ops();
// For an inference that has returned a result. It makes a note if the callbacks have stopped.
void check_that_ops_came();

// For an op that has no threads but PyTorch's own: says so, if those are all marked.
void describe_pool(opstat_op op);

}  // namespace opstat::adapters
