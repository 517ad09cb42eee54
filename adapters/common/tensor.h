// A tensor's data type and sizes, as every adapter writes them: "f32[1,3,224,224]".
#pragma once

#include <cstdint>
#include <span>

#include "adapters/common/text.h"

namespace opstat::adapters {

using Sizes = std::span<const int64_t>;

inline uint64_t product(Sizes sizes) {
  uint64_t all = 1;
  for (const int64_t size : sizes) all *= static_cast<uint64_t>(size);
  return all;
}

// `label` is a data type, or a parameter's name with its "=".
inline void add_sizes(Text<>& shape, std::string_view label, Sizes sizes) {
  shape.add(shape.empty() ? "" : " ", label, "[");
  for (const int64_t& size : sizes) shape.add(&size == sizes.data() ? "" : ",", size);
  shape.add("]");
}

}  // namespace opstat::adapters
