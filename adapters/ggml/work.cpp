#include "adapters/ggml/work.h"

namespace opstat::adapters::ggml {
namespace {

// They read all of their sources, and write all of the node.
constexpr std::string_view kWholeTensorOps =
    "ADD ADD1 SUB MUL DIV SQR SQRT LOG SIN COS SCALE CLAMP SUM SUM_ROWS MEAN CUMSUM ARGMAX ARGSORT "
    "TOP_K NORM RMS_NORM GROUP_NORM L2_NORM ROPE DUP CPY CONT CONCAT REPEAT PAD ABS SGN NEG "
    "STEP TANH ELU RELU LEAKY_RELU SIGMOID GELU GELU_QUICK GELU_ERF SILU HARDSWISH HARDSIGMOID EXP "
    "SOFTPLUS REGLU GEGLU SWIGLU SWIGLU_OAI GEGLU_ERF GEGLU_QUICK";

struct {
  size_t (*block_bytes)(int);
  int64_t (*block_elements)(int);
  int (*usage)(void*);
} library;

uint64_t size_of(const Tensor& tensor, size_t axis) {
  return static_cast<uint64_t>(tensor.sizes[axis]);
}

uint64_t stored_bytes(const Tensor& tensor, uint64_t elements) {
  return elements * library.block_bytes(tensor.type) /
         static_cast<uint64_t>(library.block_elements(tensor.type));
}

BytesKind kind_of(const Tensor& tensor) {
  constexpr int kWeights = 1;  // of enum ggml_backend_buffer_usage
  constexpr int kCompute = 2;
  const Tensor& owner = tensor.view_source ? *tensor.view_source : tensor;
  const std::string_view name = owner.name;
  const int usage = owner.buffer && library.usage ? library.usage(owner.buffer) : 0;
  if (name.starts_with("cache_")) return &Work::kv_cache_bytes;
  if (usage == kWeights || name.ends_with(".weight")) return &Work::weight_bytes;
  return usage == kCompute ? &Work::activation_bytes : &Work::other_bytes;
}

opstat_multiplies multiplies_with(const Tensor& factor) {
  constexpr int kBf16 = 30;  // of enum ggml_type, which model files depend on
  if (library.block_elements(factor.type) > 1) return OPSTAT_MULTIPLIES_INT8;
  return factor.type == kF32    ? OPSTAT_MULTIPLIES_F32
         : factor.type == kF16  ? OPSTAT_MULTIPLIES_F16
         : factor.type == kBf16 ? OPSTAT_MULTIPLIES_BF16
                                : OPSTAT_MULTIPLIES_UNKNOWN;
}

// Tensors that start at one address, as the input and the output of an op in place, count once.
class Touched {
 public:
  void add(const Tensor* tensor, uint64_t most_elements = UINT64_MAX) {
    if (!tensor || std::count(starts_.data(), starts_.data() + count_, tensor->data)) return;
    starts_[count_++] = tensor->data;
    uint64_t elements = 1;
    for (size_t axis = 0; axis < std::size(tensor->sizes); ++axis)
      elements *= tensor->strides[axis] ? size_of(*tensor, axis) : 1;
    work.*kind_of(*tensor) += stored_bytes(*tensor, std::min(elements, most_elements));
  }

  Work work{};

 private:
  std::array<const void*, Tensor::kMostSources + 2> starts_{};
  size_t count_ = 0;
};

void add_attention(const Tensor& node, const Unmasked* seen, Touched& touched) {
  const Tensor& query = *node.sources[0];
  const Tensor& key = *node.sources[1];
  const Tensor& value = *node.sources[2];
  const Tensor* mask = node.sources[3];
  const uint64_t matrices = seen ? size_of(*mask, 2) * size_of(*mask, 3) : 1;
  const uint64_t keys = seen ? static_cast<uint64_t>(seen->keys) : size_of(key, 1);
  const uint64_t pairs = seen ? static_cast<uint64_t>(seen->pairs) : keys * size_of(query, 1);
  touched.work.flops = 2 * pairs * (size_of(query, 2) * size_of(query, 3) / matrices) *
                       (size_of(key, 0) + size_of(value, 0));
  touched.work.type = multiplies_with(key);
  for (const Tensor* cache : {&key, &value})
    touched.add(cache,
                size_of(*cache, 0) * size_of(*cache, 2) * size_of(*cache, 3) * keys / matrices);
  touched.add(&query);
  touched.add(mask, size_of(key, 1) * size_of(query, 1) * matrices);
}

}  // namespace

bool learn_sizes(const Module& module) {
  module.find("ggml_backend_buffer_get_usage", library.usage);
  return module.find("ggml_type_size", library.block_bytes) &&
         module.find("ggml_blck_size", library.block_elements);
}

std::optional<Work> work_of(const Tensor& node, std::string_view kind, const Tensor* fused,
                            const Unmasked* seen) {
  const Tensor* const* in = node.sources;
  const uint64_t outputs = product(node.sizes);
  if (outputs == 0) return Work{};
  Touched touched;
  touched.add(&node, kind == "SET_ROWS" ? product(in[0]->sizes) : outputs);
  if (kind == "MUL_MAT" || kind == "MUL_MAT_ID") {
    touched.work.flops = 2 * size_of(*in[0], 0) * outputs;
    touched.work.type = multiplies_with(*in[0]);
    // At the least, all tokens choose the same experts.
    touched.add(in[0],
                in[2] ? size_of(*in[0], 0) * size_of(*in[0], 1) * size_of(*in[2], 0) : UINT64_MAX);
  } else if (kind == "FLASH_ATTN_EXT") {
    if (in[3] && !seen) return std::nullopt;
    add_attention(node, seen, touched);
  } else if (kind == "GET_ROWS") {
    touched.add(in[0], outputs);
  } else if (kind == "IM2COL") {  // the first source only gives the size of the window
    touched.add(in[1], outputs);
    return touched.work;
  } else if (kind == "SOFT_MAX") {  // its mask may have spare rows
    touched.add(in[1], outputs);
  } else if (kind != "SET_ROWS" && !is_among(kind, kWholeTensorOps)) {
    return std::nullopt;
  }
  // The result of the first of a fused pair is never stored.
  for (const Tensor* source : node.sources) {
    if (source != fused) touched.add(source);
  }
  if (fused) touched.add(fused->sources[0]);
  return touched.work;
}

}  // namespace opstat::adapters::ggml
