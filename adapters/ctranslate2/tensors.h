// The shapes and the work of CTranslate2's calls.
#pragma once

#include <opstat/opstat.h>

#include "adapters/common/tensor.h"

namespace opstat::adapters::ctranslate2 {

// The start of class StorageView, in version 4.
struct Tensor {
  Sizes sizes() const { return {first_size, past_sizes}; }

  uint32_t type;
  uint32_t device;  // 0 is the CPU
  int32_t device_index;
  const void *allocator, *data;
  int64_t capacity, elements;
  const int64_t *first_size, *past_sizes;
};

opstat_op with_input(opstat_op op, const Tensor& input);

// For Gemm and MatMul, which both multiply the rows of `a` by `b` or by its transpose.
opstat_op with_factors(opstat_op op, const Tensor& a, const Tensor& b);

}  // namespace opstat::adapters::ctranslate2
