#include "adapters/onnxruntime/work.h"

namespace opstat::adapters::ort {
namespace {

constexpr std::string_view kViews = "Reshape Flatten Squeeze Unsqueeze Identity Dropout Shape Size";
// They read all of their inputs, and write all of their outputs.
constexpr std::string_view kWholeTensorOps =
    "Add Sub Mul Div Pow Mod Min Max Sum Mean PRelu Neg Abs Sqrt Reciprocal Exp Log Erf Sin Cos "
    "Floor Ceil Round Sign Not And Or Xor Equal Less Greater LessOrEqual GreaterOrEqual IsNaN "
    "Where "
    "Gelu FastGelu QuickGelu BiasGelu Softmax LogSoftmax LayerNormalization RMSNormalization "
    "SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization "
    "BatchNormalization InstanceNormalization LpNormalization LRN MaxPool NhwcMaxPool AveragePool "
    "GlobalAveragePool GlobalMaxPool ArgMax ArgMin Transpose Concat Split DepthToSpace "
    "SpaceToDepth "
    "ReorderInput ReorderOutput QuantizeLinear DequantizeLinear DynamicQuantizeLinear QLinearAdd "
    "QLinearMul QLinearSigmoid QLinearLeakyRelu QLinearSoftmax QLinearConcat QLinearAveragePool "
    "QLinearGlobalAveragePool";
// The runtime may write their output over their input, and does not say whether it has.
constexpr std::string_view kInPlaceOps =
    "Relu LeakyRelu Elu Selu Celu Sigmoid HardSigmoid Tanh Softplus Softsign Clip Cast";
// The values of their later inputs decide the size of their output.
constexpr std::string_view kSizedByValues =
    "Slice Expand Tile Pad Resize Upsample ReduceMean ReduceSum ReduceMax ReduceMin ReduceL2";

uint64_t bytes_of(std::span<const Tensor> tensors) {
  uint64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.bytes();
  return bytes;
}

Work all_bytes(const Operands& node) {
  Work work{};
  work.weight_bytes = std::min(node.constant_bytes, bytes_of(node.inputs));
  work.activation_bytes = bytes_of(node.inputs) - work.weight_bytes + bytes_of(node.outputs);
  return work;
}

// For a node that reads only so many elements of its first input.
Work reading_at_most(uint64_t elements, const Operands& node) {
  const Tensor& first = node.inputs[0];
  const uint64_t unread =
      first.bytes() - std::min(elements, first.elements()) * first.element_bytes;
  Work work = all_bytes(node);
  const uint64_t of_activations = std::min(unread, work.activation_bytes - bytes_of(node.outputs));
  if (work.weight_bytes >= first.bytes() &&
      work.activation_bytes - bytes_of(node.outputs) < first.bytes()) {
    work.weight_bytes -= unread;
  } else {
    work.activation_bytes -= of_activations;
    work.weight_bytes -= unread - of_activations;
  }
  return work;
}

const Tensor* later_input(const Operands& node, const auto& matches) {
  const auto found = std::find_if(node.inputs.begin() + 1, node.inputs.end(), matches);
  return found == node.inputs.end() ? nullptr : &*found;
}

std::optional<Work> matrix_product(std::string_view type, const Operands& node) {
  const Tensor& left = node.inputs[0];
  const Tensor& output = node.outputs[0];
  if (left.rank < 2 || output.rank < left.rank) return std::nullopt;
  // From the output, because the left may be transposed, and the right may not be listed.
  const uint64_t depth = left.from_end(1) * left.from_end(2) / output.from_end(2);
  const uint64_t weights = depth * output.from_end(1);
  const bool quantises = type == "DynamicQuantizeMatMul";
  Work work = all_bytes(node);
  work.flops = 2 * output.elements() * depth;
  work.type = quantises ? OPSTAT_MULTIPLIES_INT8 : multiplies_of(left.type);
  const auto is_right = [&](const Tensor& input) {
    return input.rank >= 2 && (!type.ends_with("Gemm") || input.elements() == weights);
  };
  if (!later_input(node, is_right))
    work.weight_bytes += weights * (quantises ? 1 : left.element_bytes);
  return work;
}

// Nothing tells the size of a filter that has been packed.
std::optional<Work> convolution(const Operands& node) {
  const Tensor& image = node.inputs[0];
  const Tensor* filter =
      later_input(node, [&](const Tensor& input) { return input.rank == image.rank; });
  if (!filter || filter->rank < 3 || filter->elements() == 0) return std::nullopt;
  const uint64_t outputs = node.outputs[0].elements();
  const uint64_t depth = product(filter->sizes().subspan(1));
  // A filter of one point skips what lies between its strides.
  const bool skips =
      product(filter->sizes().subspan(2)) == 1 && filter->numbers[1] == image.numbers[1];
  Work work =
      reading_at_most(skips ? outputs / filter->from_end(filter->rank) * depth : UINT64_MAX, node);
  work.flops = 2 * outputs * depth;
  work.type = multiplies_of(image.type);
  return work;
}

// It projects its input to queries, keys and values, whose widths add up to that of its bias.
std::optional<Work> projecting_attention(const Operands& node) {
  const Tensor& input = node.inputs[0];
  const Tensor* bias = later_input(node, [](const Tensor& each) { return each.rank == 1; });
  const uint64_t value_width = node.outputs[0].from_end(1);
  if (input.rank != 3 || node.outputs.size() > 1 || !bias || !bias->type.starts_with('f') ||
      bias->elements() <= value_width)
    return std::nullopt;
  const uint64_t weights = input.from_end(1) * bias->elements();
  const uint64_t tokens = input.from_end(3) * input.from_end(2);
  Work work = all_bytes(node);
  work.flops = tokens * (2 * weights + input.from_end(2) * (bias->elements() + value_width));
  work.type = multiplies_of(input.type);
  if (node.inputs[1].rank != 2) work.weight_bytes += weights * input.element_bytes;
  return work;
}

// The past keys and values are the inputs of four axes, and the present ones the later outputs.
std::optional<Work> attention(bool is_causal, const Operands& node) {
  const Tensor& query = node.inputs[0];
  const bool has_cache = node.outputs.size() >= 3;
  if (query.rank != 3 || node.inputs.size() < 3) return std::nullopt;
  const uint64_t queries = query.from_end(2);
  const uint64_t keys = (has_cache ? node.outputs[1] : node.inputs[1]).from_end(2);
  Work work = all_bytes(node);
  if (has_cache) {
    const auto is_past = [&](const Tensor& input) {
      return input.rank == 4 && input.from_end(1) == node.outputs[1].from_end(1);
    };
    const Tensor* past = later_input(node, is_past);
    // Otherwise the past and the present share a buffer, and only a value says how full that is.
    if ((past ? past->from_end(2) : 0) + queries != keys) return std::nullopt;
    const uint64_t cache = bytes_of(node.outputs.subspan(1, 2)) / keys * (2 * keys - queries);
    work.kv_cache_bytes = std::min(cache, work.activation_bytes);
    work.activation_bytes -= work.kv_cache_bytes;
    // Of the tables for rotary embedding it reads only a few rows.
    work.weight_bytes = 0;
  }
  const uint64_t hidden = is_causal && keys >= queries ? queries * (queries - 1) / 2 : 0;
  const uint64_t width = node.outputs[0].from_end(1);
  work.flops = 2 * query.from_end(3) * (queries * keys - hidden) *
               (width + (is_causal ? width : query.from_end(1)));
  work.type = multiplies_of(query.type);
  return work;
}

std::optional<Work> movement(std::string_view type, const Operands& node) {
  const uint64_t outputs = node.outputs[0].elements();
  if (is_among(type, kWholeTensorOps)) return all_bytes(node);
  if (type == "Gather" || type == "GatherElements") return reading_at_most(outputs, node);
  if (is_among(type, kInPlaceOps))
    return reading_at_most(node.inputs[0].bytes() == node.outputs[0].bytes() ? 0 : outputs, node);
  if (is_among(type, kSizedByValues) && node.constant_bytes == bytes_of(node.inputs.subspan(1)))
    return reading_at_most(type.starts_with("Reduce") ? UINT64_MAX : outputs, node);
  return std::nullopt;
}

}  // namespace

std::optional<Work> work_of(std::string_view type, const Operands& operands) {
  if (is_among(type, kViews)) return Work{};
  const auto is_unsized = [](const Tensor& tensor) { return tensor.element_bytes == 0; };
  if (operands.inputs.empty() || operands.outputs.empty() || operands.outputs[0].elements() == 0 ||
      std::ranges::any_of(operands.inputs, is_unsized) ||
      std::ranges::any_of(operands.outputs, is_unsized))
    return std::nullopt;
  if (is_among(type,
               "MatMul FusedMatMul Gemm FusedGemm QGemm MatMulInteger MatMulIntegerToFloat "
               "DynamicQuantizeMatMul QLinearMatMul"))
    return matrix_product(type, operands);
  if (is_among(type, "Conv FusedConv ConvInteger QLinearConv")) return convolution(operands);
  if (type == "Attention") return projecting_attention(operands);
  if (type == "MultiHeadAttention" || type == "GroupQueryAttention")
    return attention(type == "GroupQueryAttention", operands);
  return movement(type, operands);
}

}  // namespace opstat::adapters::ort
