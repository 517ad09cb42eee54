#include "adapters/pytorch/movement.h"

#include "adapters/pytorch/arithmetic.h"

namespace opstat::adapters::pytorch {
namespace {

constexpr std::string_view kIdleOps =
    "view view_as _unsafe_view reshape reshape_as _reshape_alias flatten unflatten squeeze "
    "squeeze_ "
    "unsqueeze unsqueeze_ t transpose transpose_ permute movedim swapaxes numpy_T mT expand "
    "expand_as "
    "broadcast_to broadcast_tensors as_strided as_strided_ slice select narrow split "
    "split_with_sizes "
    "unsafe_split chunk unsafe_chunk unbind unfold diagonal alias detach detach_ lift_fresh "
    "resolve_conj resolve_neg empty empty_like empty_strided new_empty resize_ result_type item "
    "_local_scalar_dense is_nonzero contiguous to _to_copy type_as to_dense dropout dropout_ "
    "feature_dropout zeros zeros_like new_zeros ones ones_like new_ones full full_like new_full "
    "scalar_tensor repeat pad constant_pad_nd stack einsum";
// These have one tensor that matters, or two that broadcast. With "_" at the end they are in place.
constexpr std::string_view kUnaryOps =
    "relu relu6 leaky_relu elu selu gelu silu mish sigmoid hardsigmoid hardswish hardtanh softplus "
    "tanh threshold clamp clamp_min clamp_max neg abs sqrt rsqrt reciprocal square exp log log1p "
    "erf "
    "sin cos floor ceil round sign bitwise_not softmax _softmax _safe_softmax log_softmax "
    "_log_softmax cumsum clone flip roll to_mkldnn _to_dense fill zero";
constexpr std::string_view kBinaryOps =
    "add sub rsub mul div pow maximum minimum remainder floor_divide bitwise_and bitwise_or "
    "__and__ "
    "__or__ masked_fill";
constexpr std::string_view kComparisons = "eq ne lt le gt ge logical_and logical_or";
// Their other tensors are their weights.
constexpr std::string_view kNorms =
    "layer_norm native_layer_norm rms_norm _fused_rms_norm group_norm native_group_norm batch_norm "
    "native_batch_norm _batch_norm_impl_index _native_batch_norm_legit_no_training instance_norm "
    "prelu";
// Only their input counts, since the size of their output depends on more than tensors.
constexpr std::string_view kReductions =
    "sum mean var std var_mean amax amin argmax argmin max min topk sort linalg_vector_norm "
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
    "adaptive_max_pool1d adaptive_max_pool2d";

Work of_activations(uint64_t bytes) {
  Work work{};
  work.activation_bytes = bytes;
  return work;
}

// Such an output is left out, since it may be one of the inputs.
bool is_output_given(Values inputs, size_t operands, uint64_t elements) {
  const auto last = inputs.size() > operands ? tensor_of(inputs.back()) : std::nullopt;
  return last && last->elements() == elements;
}

// An input that is broadcast, as a scale or a bias is, may be a weight.
std::optional<Work> elementwise(const Tensor& first, Values inputs, bool in_place, bool compares) {
  const auto second = tensor_among(inputs, 1);
  if (!second && inputs.size() > 1 && inputs[1].is_tensor()) return std::nullopt;
  const Tensor& other = second ? *second : first;
  uint64_t outputs = 1;
  for (size_t axis = 1; axis <= std::max(first.sizes.size(), other.sizes.size()); ++axis)
    outputs *= first.from_end(axis) == 1 ? other.from_end(axis) : first.from_end(axis);
  // The narrower of the two types, since a number from Python comes as a tensor of 64 bits.
  const Tensor& typed = first.sizes.empty() ? other : first;
  const bool is_mixed = !other.sizes.empty() && other.type() != "bool";
  const uint64_t width =
      compares ? 1 : std::min(typed.element_bytes(), is_mixed ? other.element_bytes() : 8);
  const bool is_given = in_place || is_output_given(inputs, 2, outputs);
  Work work = of_activations(is_given ? 0 : outputs * width);
  work.*(first.elements() == outputs ? &Work::activation_bytes : &Work::other_bytes) +=
      first.bytes();
  work.*(other.elements() == outputs ? &Work::activation_bytes : &Work::other_bytes) +=
      bytes_among(inputs, 1);
  return work;
}

// Its inputs are the image, the window, the stride and the padding, and for max_pool the dilation.
std::optional<Work> pooling(const Tensor& image, size_t rank, Values inputs, Text<>& shape) {
  if (inputs.size() < 6 || image.sizes.size() <= rank) return std::nullopt;
  const auto window = per_axis(inputs[1]);
  const auto padding = per_axis(inputs[3]);
  if (!window || !padding) return std::nullopt;
  const PerAxis stride = per_axis(inputs[2]).value_or(*window);
  const PerAxis dilation = per_axis(inputs[4]).value_or(PerAxis{1, 1, 1});
  add_sizes(shape, "window=", {window->data(), rank});
  add_sizes(shape, "stride=", {stride.data(), rank});
  add_sizes(shape, "padding=", {padding->data(), rank});
  add_sizes(shape, "dilation=", {dilation.data(), rank});
  uint64_t outputs = product(image.sizes.first(image.sizes.size() - rank));
  uint64_t read = outputs;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = image.sizes.last(rank)[axis];
    const int64_t room = size + 2 * (*padding)[axis] - dilation[axis] * ((*window)[axis] - 1) - 1;
    if (stride[axis] <= 0 || room < 0) return std::nullopt;
    const int64_t length = room / stride[axis] + 1;
    outputs *= static_cast<uint64_t>(length);
    read *= static_cast<uint64_t>(std::min(size, length * (*window)[axis]));
  }
  return of_activations((std::min(read, image.stored_elements()) + outputs) *
                        image.element_bytes());
}

std::optional<Work> embedding(const Tensor& table, Values inputs) {
  const auto indices = tensor_among(inputs, 1);
  if (!indices) return std::nullopt;
  const uint64_t row = table.from_end(1) * table.element_bytes();
  Work work = of_activations(indices->bytes() + indices->elements() * row);
  work.weight_bytes = std::min(indices->stored_elements() * row, table.bytes());
  return work;
}

// One more token after those of a [batch, heads, tokens, width] extends a KV cache.
std::optional<Work> concatenation(Values parts) {
  Work work = of_activations(bytes_from(parts, 0));
  for (const Value& part : parts) {
    const auto tensor = tensor_of(part);
    if (!tensor) return std::nullopt;
    work.activation_bytes += tensor->elements() * tensor->element_bytes();
  }
  const auto past = tensor_among(parts, 0);
  const auto next = tensor_among(parts, 1);
  if (parts.size() == 2 && past && next && past->sizes.size() == 4 && past->from_end(2) > 1 &&
      next->from_end(2) == 1) {
    work.kv_cache_bytes = past->bytes();
    work.activation_bytes -= past->bytes();
  }
  return work;
}

}  // namespace

bool touches_nothing(std::string_view op) {
  return op.starts_with("aten::") && is_among(split_at(op, "::").second, kIdleOps);
}

std::optional<Work> describe_movement(std::string_view op, Values inputs, Text<>& shape) {
  if (!op.starts_with("aten::") || inputs.empty()) return std::nullopt;
  op = split_at(op, "::").second;
  if (op == "cat") return concatenation(tensors_of(inputs[0]));
  const auto first = tensor_of(inputs[0]);
  if (!first) return std::nullopt;
  const bool in_place = op.ends_with('_') && !op.ends_with("__");
  op.remove_suffix(in_place ? 1 : 0);
  const uint64_t written = in_place ? 0 : first->elements() * first->element_bytes();
  if (is_among(op, kUnaryOps))
    return of_activations(first->bytes() +
                          (is_output_given(inputs, 1, first->elements()) ? 0 : written));
  if (is_among(op, kBinaryOps) || is_among(op, kComparisons))
    return elementwise(*first, inputs, in_place, is_among(op, kComparisons));
  if (is_among(op, kReductions)) return of_activations(first->bytes());
  if (is_among(op, kNorms)) {
    Work work = of_activations(first->bytes() + written);
    work.weight_bytes = bytes_from(inputs.first(std::min<size_t>(inputs.size(), 5)), 1);
    return work;
  }
  if (op == "copy") {  // of weights as often as of activations
    Work work{};
    work.other_bytes = bytes_from(inputs, 0);
    return work;
  }
  if (op == "embedding") return embedding(*first, inputs);
  if (is_among(op, "max_pool1d avg_pool1d")) return pooling(*first, 1, inputs, shape);
  if (is_among(op, "max_pool2d max_pool2d_with_indices mkldnn_max_pool2d avg_pool2d"))
    return pooling(*first, 2, inputs, shape);
  if (is_among(op, "max_pool3d max_pool3d_with_indices avg_pool3d"))
    return pooling(*first, 3, inputs, shape);
  return std::nullopt;
}

}  // namespace opstat::adapters::pytorch
