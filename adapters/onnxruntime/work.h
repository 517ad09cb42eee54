// The least work of a node, from what the runtime's profiler says of it.
#pragma once

#include "adapters/common/work.h"

namespace opstat::adapters::ort {

struct Tensor {
  Sizes sizes() const { return {numbers.data(), rank}; }
  uint64_t from_end(size_t axis) const {
    return axis <= rank ? static_cast<uint64_t>(numbers[rank - axis]) : 1;
  }
  uint64_t elements() const { return product(sizes()); }
  uint64_t bytes() const { return elements() * element_bytes; }

  std::string_view type;
  uint64_t element_bytes = 0;  // 0 if that is not known
  std::array<int64_t, 16> numbers{};
  size_t rank = 0;
};

// The inputs lack those that are left out, and the weights that the runtime has packed.
struct Operands {
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
  uint64_t constant_bytes = 0;  // of the inputs
};

std::optional<Work> work_of(std::string_view type, const Operands& operands);

}  // namespace opstat::adapters::ort
