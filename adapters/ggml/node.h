// What a node of a ggml graph is called, and what it computes.
#pragma once

#include <opstat/opstat.h>

#include "adapters/common/models.h"
#include "adapters/ggml/mask.h"
#include "adapters/loader/module.h"

namespace opstat::adapters::ggml {

// Of enum ggml_type.
inline constexpr int kF32 = 0;
inline constexpr int kF16 = 1;

// struct ggml_tensor
struct Tensor {
  static constexpr size_t kMostSources = 10;

  int type;
  void* buffer;
  int64_t sizes[4];  // the innermost first
  size_t strides[4];
  int op;
  int32_t op_parameters[16];
  int32_t flags;
  const Tensor* sources[kMostSources];
  const Tensor* view_source;
  size_t view_offset;
  void* data;
  char name[64];
};

// Finds the library that a module's tensors come from. False if they are not like the above, or
// are of a second library.
bool learn_tensors(const Module& module);
// Finds out whether all the threads that compute nodes are marked. It takes any module.
void learn_pools(const Module& module);

// `fused` is the node before it, if the two run as one. `model` may be null.
opstat_op op_of(const Tensor& node, const Tensor* fused, const Model* model, Masks& masks);

// Whether it only stands for another tensor's memory.
bool is_view(const Tensor& node);

}  // namespace opstat::adapters::ggml
