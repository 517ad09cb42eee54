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

std::optional<Tensor> tensor(Values inputs, size_t index) {
  return index < inputs.size() ? tensor_of(inputs[index]) : std::nullopt;
}

uint64_t bytes_read(Values inputs) {
  uint64_t bytes = 0;
  for (const Value& input : inputs) bytes += tensor_of(input) ? tensor_of(input)->bytes() : 0;
  return bytes;
}

uint64_t from_end(const Tensor& of, size_t axis) {
  return axis <= of.sizes.size() ? static_cast<uint64_t>(of.sizes[of.sizes.size() - axis]) : 1;
}

// The product of their axes before the last two, which broadcast.
uint64_t batch_of(const Tensor& first, const Tensor& second) {
  uint64_t batch = 1;
  for (size_t axis = 3; axis <= std::max(first.sizes.size(), second.sizes.size()); ++axis)
    batch *= from_end(first, axis) == 1 ? from_end(second, axis) : from_end(first, axis);
  return batch;
}

std::optional<Work> convolution(const Convolution& signature, Values inputs, Text<>& shape) {
  const auto image = tensor(inputs, 0);
  const auto weight = tensor(inputs, 1);
  if (!image || !weight || inputs.size() <= std::max(signature.dilation, signature.groups))
    return std::nullopt;
  const size_t rank = weight->sizes.size() - 2;
  if (rank < 1 || rank > 3 || image->sizes.size() <= rank || !inputs[signature.groups].is_int())
    return std::nullopt;

  // One number stands for all axes. Padding may also be a word, and then an inner op has the
  // numbers.
  std::array<std::array<int64_t, 3>, 4> parameters{};
  auto& [stride, padding, dilation, output_padding] = parameters;
  const std::array at{signature.stride, signature.padding, signature.dilation,
                      signature.output_padding};
  for (size_t each = 0; each < at.size() && at[each]; ++each) {
    const Values ints = ints_of(inputs[at[each]]);
    if (ints.empty() ||
        !std::all_of(ints.begin(), ints.end(), [](const Value& v) { return v.is_int(); }))
      return std::nullopt;
    for (size_t axis = 0; axis < rank; ++axis)
      parameters[each][axis] = ints[std::min(axis, ints.size() - 1)].payload;
  }
  const int64_t groups = inputs[signature.groups].payload;
  const bool transposed = signature.transposed_flag
                              ? (inputs[signature.transposed_flag].payload & 1) != 0
                              : signature.output_padding != 0;
  add_sizes(shape, "stride=", {stride.data(), rank});
  add_sizes(shape, "padding=", {padding.data(), rank});
  add_sizes(shape, "dilation=", {dilation.data(), rank});
  shape.add(" groups=", groups, transposed ? " transposed" : "");

  uint64_t outputs = 1;  // of one image and channel
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = image->sizes.last(rank)[axis];
    const int64_t reach = dilation[axis] * (weight->sizes[2 + axis] - 1) + 1 - 2 * padding[axis];
    if (stride[axis] <= 0) return std::nullopt;
    outputs *=
        static_cast<uint64_t>(transposed ? (size - 1) * stride[axis] + reach + output_padding[axis]
                                         : (size - reach) / stride[axis] + 1);
  }
  const uint64_t batch = product(image->sizes.first(image->sizes.size() - rank - 1));
  const auto channels =
      static_cast<uint64_t>(transposed ? weight->sizes[1] * groups : weight->sizes[0]);
  return Work{2 * batch * (transposed ? product(image->sizes.last(rank)) : outputs) *
                  product(weight->sizes),
              bytes_read(inputs) + batch * channels * outputs * image->element_bytes()};
}

// The factors are at `first` and after it. Their leading axes broadcast, and either may be a
// vector.
std::optional<Work> matrix_product(Values inputs, size_t first, bool second_is_transposed) {
  const auto left = tensor(inputs, first);
  const auto right = tensor(inputs, first + 1);
  if (!left || !right) return std::nullopt;
  uint64_t outputs = from_end(*left, 2);
  if (right->sizes.size() > 1) outputs *= from_end(*right, second_is_transposed ? 2 : 1);
  outputs *= batch_of(*left, *right);
  return Work{2 * outputs * from_end(*left, 1),
              bytes_read(inputs) + outputs * left->element_bytes()};
}

// What a mask hides is counted too.
std::optional<Work> attention(Values inputs) {
  const auto query = tensor(inputs, 0);
  const auto value = tensor(inputs, 2);
  if (!query || !value || query->sizes.empty()) return std::nullopt;
  const uint64_t rows = batch_of(*query, *value) * from_end(*query, 2);
  return Work{2 * rows * from_end(*value, 2) * (from_end(*query, 1) + from_end(*value, 1)),
              bytes_read(inputs) + rows * from_end(*value, 1) * query->element_bytes()};
}

}  // namespace

std::optional<Work> describe_arithmetic(std::string_view op, Values inputs, Text<>& shape) {
  for (const Convolution& signature : kConvolutions) {
    if (op == signature.op) return convolution(signature, inputs, shape);
  }
  if (op == "aten::linear") return matrix_product(inputs, 0, true);
  if (op == "aten::matmul" || op == "aten::mm" || op == "aten::bmm" || op == "aten::mv")
    return matrix_product(inputs, 0, false);
  if (op == "aten::addmm" || op == "aten::baddbmm" || op == "aten::addmv" ||
      op == "aten::_addmm_activation")
    return matrix_product(inputs, 1, false);
  if (op == "aten::scaled_dot_product_attention" ||
      op == "aten::_scaled_dot_product_flash_attention_for_cpu")
    return attention(inputs);
  return std::nullopt;
}

}  // namespace opstat::adapters::pytorch
