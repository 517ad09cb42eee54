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
  // Its tag has moved. What has the other number is no input of the ops that are asked.
  bool is_bool() const { return tag == 9 || tag == 10; }
  bool is_true() const { return is_bool() && (payload & 1) != 0; }

  int64_t payload;
  uint32_t tag;
};
using Values = std::span<const Value>;

struct Tensor {
  std::string_view type() const;
  uint64_t element_bytes() const;
  uint64_t elements() const { return product(sizes); }
  // Fewer, if it has been expanded along an axis.
  uint64_t stored_elements() const;
  uint64_t bytes() const { return stored_elements() * element_bytes(); }
  uint64_t from_end(size_t axis) const {
    return axis <= sizes.size() ? static_cast<uint64_t>(sizes[sizes.size() - axis]) : 1;
  }
  // Whether its sizes tell its elements, as those of a sparse, nested or vmapped tensor do not.
  bool is_dense() const;

  Sizes sizes;
  const int64_t* strides = nullptr;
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

inline std::optional<Tensor> tensor_among(Values inputs, size_t index) {
  return index < inputs.size() ? tensor_of(inputs[index]) : std::nullopt;
}

// Of the input at `index`. It is 0 for what is no tensor, or is the same tensor as the one before.
uint64_t bytes_among(Values inputs, size_t index);
// The same for all from `first` on.
uint64_t bytes_from(Values inputs, size_t first);

// Empty for a value of another type.
Values ints_of(const Value& value);
Values tensors_of(const Value& value);

}  // namespace opstat::adapters::pytorch
