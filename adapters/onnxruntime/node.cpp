#include "adapters/onnxruntime/node.h"

#include <opstat/adapter.h>

#include <optional>

#include "adapters/common/memo.h"
#include "adapters/common/tensor.h"

namespace opstat::adapters::ort {
namespace {

Memo memo;

struct Tensor {
  Sizes sizes() const { return {numbers.data(), rank}; }
  uint64_t from_end(size_t axis) const {
    return axis <= rank ? static_cast<uint64_t>(numbers[rank - axis]) : 1;
  }

  std::string_view type;
  uint64_t element_bytes = 0;
  std::array<int64_t, 16> numbers{};
  size_t rank = 0;
};

// Takes one off the front of a list.
std::optional<Tensor> take_tensor(std::string_view& list) {
  constexpr std::array<std::tuple<std::string_view, std::string_view, uint64_t>, 9> kTypes{
      {{"float", "f32", 4},
       {"double", "f64", 8},
       {"float16", "f16", 2},
       {"bfloat16", "bf16", 2},
       {"int8", "i8", 1},
       {"uint8", "u8", 1},
       {"int16", "i16", 2},
       {"int32", "i32", 4},
       {"int64", "i64", 8}}};
  Tensor tensor;
  std::string_view sizes;
  std::tie(tensor.type, list) = split_at(split_at(list, "{\"").second, "\":[");
  std::tie(sizes, list) = split_at(list, "]");
  if (tensor.type.empty()) return std::nullopt;
  for (const auto& [theirs, ours, bytes] : kTypes) {
    if (tensor.type == theirs) std::tie(tensor.type, tensor.element_bytes) = std::pair(ours, bytes);
  }
  for (; !sizes.empty() && tensor.rank < tensor.numbers.size(); sizes = split_at(sizes, ",").second)
    std::from_chars(sizes.data(), sizes.data() + sizes.size(), tensor.numbers[tensor.rank++]);
  return tensor;
}

std::optional<Work> work_of(Node node) {
  const auto left = take_tensor(node.inputs);
  const auto right = take_tensor(node.inputs);
  const auto output = take_tensor(node.outputs);
  if (!left || !output || product(output->sizes()) == 0) return std::nullopt;
  const uint64_t outputs = product(output->sizes());
  const auto work = [&](uint64_t depth, uint64_t weights) {
    return Work{2 * outputs * depth,
                (product(left->sizes()) + weights + outputs) * left->element_bytes};
  };
  if (node.type.starts_with("Fused")) node.type.remove_prefix(std::strlen("Fused"));
  if (node.type == "Conv" && right && right->rank == left->rank && right->rank > 2)
    return work(product(right->sizes().subspan(1)), product(right->sizes()));
  if ((node.type != "MatMul" && node.type != "Gemm") || left->rank < 2 || output->rank < left->rank)
    return std::nullopt;
  // From the output, because the left may be transposed, and weights that it has packed are not
  // listed.
  const uint64_t depth = left->from_end(1) * left->from_end(2) / output->from_end(2);
  return work(depth, node.type == "MatMul" && right ? product(right->sizes())
                                                    : depth * output->from_end(1));
}

opstat_op define(const Node& node, const Model& model) {
  const opstat_op op =
      opstat_define(Text<>(model.prefix, node.name).c_str(), Text<>(node.type).c_str());
  Text<> shape;
  std::string_view list = node.inputs;
  while (const auto tensor = take_tensor(list)) add_sizes(shape, tensor->type, tensor->sizes());
  const opstat_op shaped = shape.empty() ? op : opstat_shaped(op, shape.c_str());
  if (const auto work = work_of(node); work && shaped != op)
    opstat_work(shaped, work->flops, work->bytes);
  return shaped;
}

}  // namespace

opstat_op op_of(const Node& node, const Model& model) {
  return memo.find(Hash()
                       .number(reinterpret_cast<uintptr_t>(&model))
                       .text(node.name)
                       .text(node.type)
                       .text(node.inputs),
                   [&] { return define(node, model); });
}

}  // namespace opstat::adapters::ort
