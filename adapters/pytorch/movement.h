// The bytes of PyTorch's ops without products: norms, activations, pooling, gathers and copies.
#pragma once

#include "adapters/common/work.h"
#include "adapters/pytorch/values.h"

namespace opstat::adapters::pytorch {

// Whether the op itself touches no element: it makes a view, allocates, or leaves all to other ops.
bool touches_nothing(std::string_view op);

// Adds a pooling's parameters to the shape. Returns the op's work, if it is one of the above.
std::optional<Work> describe_movement(std::string_view op, Values inputs, Text<>& shape);

}  // namespace opstat::adapters::pytorch
