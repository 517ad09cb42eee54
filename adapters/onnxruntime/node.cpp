#include "adapters/onnxruntime/node.h"

#include "adapters/common/memo.h"
#include "adapters/onnxruntime/api.h"
#include "adapters/onnxruntime/work.h"

namespace opstat::adapters::ort {
namespace {

Memo memo;

// Takes one off the front of a list.
std::optional<Tensor> take_tensor(std::string_view& list) {
  constexpr std::array<std::tuple<std::string_view, std::string_view, uint64_t>, 13> kTypes{
      {{"float", "f32", 4},
       {"double", "f64", 8},
       {"float16", "f16", 2},
       {"bfloat16", "bf16", 2},
       {"int8", "i8", 1},
       {"uint8", "u8", 1},
       {"int16", "i16", 2},
       {"int32", "i32", 4},
       {"uint16", "uint16", 2},
       {"uint32", "uint32", 4},
       {"uint64", "uint64", 8},
       {"bool", "bool", 1},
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

std::optional<Work> work_of(const Node& node) {
  std::array<Tensor, 24> tensors;
  size_t count = 0;
  const auto take_all = [&](std::string_view list) {
    const size_t first = count;
    for (std::optional<Tensor> next; count < tensors.size() && (next = take_tensor(list));)
      tensors[count++] = *next;
    return std::span(tensors.data() + first, count - first);
  };
  Operands operands{take_all(node.inputs), take_all(node.event.read("output_type_shape"))};
  const std::string_view constants = node.event.read("parameter_size");
  if (count == tensors.size() || constants.empty()) return std::nullopt;
  std::from_chars(constants.data(), constants.data() + constants.size(), operands.constant_bytes);
  return work_of(node.type, operands);
}

opstat_op define(const Node& node, const Model& model) {
  const opstat_op op =
      opstat_define(Text<>(model.prefix, node.name).c_str(), Text<>(node.type).c_str());
  Text<> shape;
  std::string_view list = node.inputs;
  while (const auto tensor = take_tensor(list)) add_sizes(shape, tensor->type, tensor->sizes());
  return with_work(op, shape, work_of(node));
}

}  // namespace

std::string_view Event::read(const char* key) const {
  const char* text = nullptr;
  Status* status = key ? kEventArgument(provider_api, handle, key, &text)
                       : kEventName(provider_api, handle, &text);
  if (status) kReleaseStatus(api, status);
  return text ? text : "";
}

opstat_op op_of(const Node& node, const Model& model) {
  return memo.find(Hash()
                       .number(reinterpret_cast<uintptr_t>(&model))
                       .text(node.name)
                       .text(node.type)
                       .text(node.inputs),
                   [&] { return define(node, model); });
}

}  // namespace opstat::adapters::ort
