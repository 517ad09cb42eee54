// The parameters and the work of PyTorch's convolutions, matrix products and attention.
#pragma once

#include "adapters/common/work.h"
#include "adapters/pytorch/values.h"

namespace opstat::adapters::pytorch {

// Adds to the shape the parameters that decide the op's work. Returns that work, if the op is one
// of the above.
std::optional<Work> describe_arithmetic(std::string_view op, Values inputs, Text<>& shape);

// A number for each of up to three axes. One number stands for all axes.
using PerAxis = std::array<int64_t, 3>;
std::optional<PerAxis> per_axis(const Value& list);

}  // namespace opstat::adapters::pytorch
