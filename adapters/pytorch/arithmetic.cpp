#include "adapters/pytorch/arithmetic.h"

namespace opstat::adapters::pytorch {
namespace {

// Where an op has each parameter; 0 if it has none.
struct Convolution {
  std::string_view op;
  size_t stride, padding, dilation, groups, output_padding, transposed_flag;
};

constexpr std::array<Convolution, 10> kConvolutions{
    {{"aten::conv1d", 3, 4, 5, 6, 0, 0},
     {"aten::conv2d", 3, 4, 5, 6, 0, 0},
     {"aten::conv3d", 3, 4, 5, 6, 0, 0},
     {"aten::conv_transpose1d", 3, 4, 7, 6, 5, 0},
     {"aten::conv_transpose2d", 3, 4, 7, 6, 5, 0},
     {"aten::conv_transpose3d", 3, 4, 7, 6, 5, 0},
     {"aten::convolution", 3, 4, 5, 8, 7, 6},
     {"aten::_convolution", 3, 4, 5, 8, 7, 6},
     {"aten::mkldnn_convolution", 4, 3, 5, 6, 0, 0},
     {"mkldnn::_convolution_pointwise", 4, 3, 5, 6, 0, 0}}};

// The product of their axes before the last two, which broadcast.
uint64_t batch_of(const Tensor& first, const Tensor& second) {
  uint64_t batch = 1;
  for (size_t axis = 3; axis <= std::max(first.sizes.size(), second.sizes.size()); ++axis)
    batch *= first.from_end(axis) == 1 ? second.from_end(axis) : first.from_end(axis);
  return batch;
}

Work multiplying(uint64_t times, const Tensor& factor) {
  Work work{};
  work.flops = 2 * times;
  work.type = multiplies_of(factor.type());
  return work;
}

std::optional<Work> convolution(const Convolution& signature, Values inputs, Text<>& shape) {
  const auto image = tensor_among(inputs, 0);
  const auto weight = tensor_among(inputs, 1);
  if (!image || !weight || inputs.size() <= std::max(signature.dilation, signature.groups))
    return std::nullopt;
  const size_t rank = weight->sizes.size() - 2;
  if (rank < 1 || rank > 3 || image->sizes.size() <= rank || !inputs[signature.groups].is_int())
    return std::nullopt;

  // Padding may also be a word, and then an inner op has the numbers.
  std::array<PerAxis, 4> parameters{};
  auto& [stride, padding, dilation, output_padding] = parameters;
  const std::array at{signature.stride, signature.padding, signature.dilation,
                      signature.output_padding};
  for (size_t each = 0; each < at.size() && at[each]; ++each) {
    const std::optional<PerAxis> numbers = per_axis(inputs[at[each]]);
    if (!numbers) return std::nullopt;
    parameters[each] = *numbers;
  }
  const int64_t groups = inputs[signature.groups].payload;
  const bool transposed = signature.transposed_flag ? inputs[signature.transposed_flag].is_true()
                                                    : signature.output_padding != 0;
  add_sizes(shape, "stride=", {stride.data(), rank});
  add_sizes(shape, "padding=", {padding.data(), rank});
  add_sizes(shape, "dilation=", {dilation.data(), rank});
  shape.add(" groups=", groups, transposed ? " transposed" : "");

  uint64_t outputs = 1;  // these two are of one image and channel
  uint64_t read = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = image->sizes.last(rank)[axis];
    const int64_t window = weight->sizes[2 + axis];
    const int64_t reach = dilation[axis] * (window - 1) + 1 - 2 * padding[axis];
    if (stride[axis] <= 0) return std::nullopt;
    const int64_t length = transposed ? (size - 1) * stride[axis] + reach + output_padding[axis]
                                      : (size - reach) / stride[axis] + 1;
    outputs *= static_cast<uint64_t>(length);
    read *= static_cast<uint64_t>(transposed ? size : std::min(size, length * window));
  }
  const uint64_t batch = product(image->sizes.first(image->sizes.size() - rank - 1));
  const auto channels =
      static_cast<uint64_t>(transposed ? weight->sizes[1] * groups : weight->sizes[0]);
  Work work = multiplying(batch * (transposed ? read : outputs) * weight->elements(), *image);
  work.weight_bytes = bytes_from(inputs, 1);
  work.activation_bytes =
      (std::min(batch * image->from_end(rank + 1) * read, image->stored_elements()) +
       batch * channels * outputs) *
      image->element_bytes();
  return work;
}

// The factors are at `first` and after it. Their leading axes broadcast, and either may be a
// vector. Nothing says which of them is a weight, unless a bias makes them a linear layer.
std::optional<Work> matrix_product(Values inputs, size_t first) {
  const auto left = tensor_among(inputs, first);
  const auto right = tensor_among(inputs, first + 1);
  if (!left || !right) return std::nullopt;
  const uint64_t outputs = batch_of(*left, *right) * left->from_end(2) *
                           (right->sizes.size() > 1 ? right->from_end(1) : 1);
  Work work = multiplying(outputs * left->from_end(1), *left);
  work.activation_bytes = outputs * left->element_bytes();
  const auto bias = first ? tensor_among(inputs, 0) : std::nullopt;
  if (bias && bias->sizes.size() == 1 && right->sizes.size() == 2) {
    work.weight_bytes = bias->bytes() + bytes_among(inputs, 2);
    work.activation_bytes += left->bytes();
  } else {
    work.other_bytes = bytes_from(inputs.first(first + 2), 0);
  }
  return work;
}

// The first input is multiplied by the weights at `at`, which may be packed, and are followed by
// their scales and bias.
struct Linear {
  std::string_view op;
  size_t inputs = 0;  // which tell it from the forms that add a further tensor
  size_t at = 1;
  uint64_t weights_in_element = 1;
};

constexpr std::array<Linear, 7> kLinears{{{"aten::linear", 3},
                                          {"aten::mkldnn_linear", 3},
                                          {"mkldnn::_linear_pointwise", 6},
                                          {"mkl::_mkl_linear", 5, 2},
                                          {"onednn::qlinear_pointwise", 13, 3},
                                          {"aten::_weight_int8pack_mm", 3},
                                          {"aten::_weight_int4pack_mm_for_cpu", 4, 1, 2}}};

std::optional<Work> linear(const Linear& signature, Values inputs) {
  const auto input = tensor_among(inputs, 0);
  const auto weight = tensor_among(inputs, signature.at);
  if (!input || !weight || inputs.size() != signature.inputs || input->from_end(1) == 0)
    return std::nullopt;
  const uint64_t times =
      input->elements() / input->from_end(1) * weight->elements() * signature.weights_in_element;
  Work work = multiplying(times, *input);
  work.weight_bytes =
      weight->elements() * weight->element_bytes() + bytes_from(inputs, signature.at + 1);
  work.activation_bytes = input->bytes() + times / input->from_end(1) * input->element_bytes();
  return work;
}

// What a mask hides is computed, and so counted. Only the fused kernel, which takes four axes,
// skips what `is_causal` hides.
std::optional<Work> attention(Values inputs, size_t causal_flag, Text<>& shape) {
  const auto query = tensor_among(inputs, 0);
  const auto value = tensor_among(inputs, 2);
  if (!query || !value || query->sizes.empty() || inputs.size() <= causal_flag) return std::nullopt;
  const bool is_causal = inputs[causal_flag].is_true() && query->sizes.size() == 4;
  if (is_causal) shape.add(" causal");
  const uint64_t queries = query->from_end(2);
  const uint64_t keys = is_causal ? std::min(queries, value->from_end(2)) : value->from_end(2);
  const uint64_t pairs = queries * keys - (is_causal ? keys * (keys - 1) / 2 : 0);
  const uint64_t batch = batch_of(*query, *value);
  Work work = multiplying(batch * pairs * (query->from_end(1) + value->from_end(1)), *query);
  work.activation_bytes = query->bytes() + bytes_from(inputs, 3) +
                          batch * queries * value->from_end(1) * query->element_bytes();
  // More keys than queries may also be those of an encoder, which were just computed.
  const BytesKind kind = keys <= queries ? &Work::activation_bytes
                         : queries == 1  ? &Work::kv_cache_bytes
                                         : &Work::other_bytes;
  if (keys)
    work.*kind += (bytes_among(inputs, 1) + bytes_among(inputs, 2)) / value->from_end(2) * keys;
  return work;
}

// The fast path of nn.TransformerEncoderLayer, whose inputs end in a mask and its type.
std::optional<Work> encoder_layer(Values inputs) {
  constexpr size_t kMask = 18;
  const auto input = tensor_among(inputs, 0);
  if (!input || input->sizes.size() != 3 || inputs.size() <= kMask) return std::nullopt;
  uint64_t of_token = 2 * input->from_end(2) * input->from_end(1);
  for (const Value& each : inputs.subspan(1, kMask - 1)) {
    const auto weight = tensor_of(each);
    if (weight && weight->sizes.size() == 2) of_token += weight->elements();
  }
  Work work = multiplying(input->from_end(3) * input->from_end(2) * of_token, *input);
  work.weight_bytes = bytes_from(inputs.first(kMask), 1);
  work.activation_bytes = 2 * input->bytes() + bytes_from(inputs, kMask);
  return work;
}

}  // namespace

std::optional<PerAxis> per_axis(const Value& list) {
  const Values ints = ints_of(list);
  if (ints.empty() || !std::ranges::all_of(ints, &Value::is_int)) return std::nullopt;
  PerAxis numbers{};
  for (size_t axis = 0; axis < numbers.size(); ++axis)
    numbers[axis] = ints[std::min(axis, ints.size() - 1)].payload;
  return numbers;
}

std::optional<Work> describe_arithmetic(std::string_view op, Values inputs, Text<>& shape) {
  for (const Convolution& signature : kConvolutions) {
    if (op == signature.op) return convolution(signature, inputs, shape);
  }
  for (const Linear& signature : kLinears) {
    if (op == signature.op) return linear(signature, inputs);
  }
  if (!op.starts_with("aten::")) return std::nullopt;
  op = split_at(op, "::").second;
  if (is_among(op, "matmul mm bmm mv _int_mm")) {
    std::optional<Work> work = matrix_product(inputs, 0);
    if (work && op == "_int_mm") work->activation_bytes *= sizeof(int32_t);
    return work;
  }
  if (is_among(op, "addmm baddbmm addmv _addmm_activation")) return matrix_product(inputs, 1);
  if (op == "scaled_dot_product_attention") return attention(inputs, 5, shape);
  if (op == "_scaled_dot_product_flash_attention_for_cpu") return attention(inputs, 4, shape);
  if (op == "_transformer_encoder_layer_fwd") return encoder_layer(inputs);
  return std::nullopt;
}

}  // namespace opstat::adapters::pytorch
