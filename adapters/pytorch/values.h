// Reads an op's inputs.
//
// PyTorch's own accessors are inline, and the layouts behind them move between versions. So the
// places are found at run time, in objects whose contents are known.
#pragma once

#include "adapters/common/tensor.h"
#include "adapters/loader/module.h"

namespace opstat::adapters::pytorch {

struct RecordFunction;

// c10::IValue
struct Value {
  bool is_tensor() const { return tag == 1; }
  bool is_int() const { return tag == 5; }

  int64_t payload;
  uint32_t tag;
};
using Values = std::span<const Value>;

struct Tensor {
  std::string_view type() const;
  uint64_t element_bytes() const;
  uint64_t bytes() const { return product(sizes) * element_bytes(); }
  // Whether its sizes tell its elements, as those of a sparse, nested or vmapped tensor do not.
  bool is_dense() const;

  Sizes sizes;
  uint16_t scalar_type = 0;
  bool is_on_cpu = true;
  const void* const* functions = nullptr;  // the virtual ones of its class
};

// Until this has returned true, no op has inputs and nothing is a tensor.
bool learn_layouts(const Module& library);

Values inputs_of(const RecordFunction& function);

// From a c10::TensorImpl. Nothing for an undefined tensor.
std::optional<Tensor> tensor_at(const void* implementation);
inline std::optional<Tensor> tensor_of(const Value& value) {
  return value.is_tensor() ? tensor_at(reinterpret_cast<const void*>(value.payload)) : std::nullopt;
}

// Empty for a value of another type.
Values ints_of(const Value& value);
Values tensors_of(const Value& value);

}  // namespace opstat::adapters::pytorch
