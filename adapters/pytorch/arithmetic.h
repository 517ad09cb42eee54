// The parameters and the work of PyTorch's convolutions, matrix products and attention.
#pragma once

#include "adapters/pytorch/values.h"

namespace opstat::adapters::pytorch {

// Whether its other inputs than tensors decide its work.
inline bool has_parameters(std::string_view op) {
  return op.find("conv") != std::string_view::npos;
}

// Adds a convolution's parameters to the shape. Returns the op's work, if it is one of the above.
std::optional<Work> describe_arithmetic(std::string_view op, Values inputs, Text<>& shape);

}  // namespace opstat::adapters::pytorch
