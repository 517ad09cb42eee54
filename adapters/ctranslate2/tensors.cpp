#include "adapters/ctranslate2/tensors.h"

#include <opstat/adapter.h>

#include "adapters/common/memo.h"
#include "adapters/common/work.h"

namespace opstat::adapters::ctranslate2 {
namespace {

struct Type {
  const char* name;
  uint64_t bytes;
  uint64_t product_bytes;  // integers are multiplied into i32
};
constexpr std::array<Type, 6> kTypes{
    {{"f32", 4, 4}, {"i8", 1, 4}, {"i16", 2, 4}, {"i32", 4, 4}, {"f16", 2, 2}, {"bf16", 2, 2}}};

Memo shapes;

void add_to(Hash& hash, const Tensor& tensor) {
  hash.number(tensor.type).number(tensor.device).number(tensor.sizes().size());
  for (const int64_t size : tensor.sizes()) hash.number(size);
}

void add_to(Text<>& shape, const Tensor& tensor) {
  add_sizes(shape, tensor.type < kTypes.size() ? kTypes[tensor.type].name : "", tensor.sizes());
}

// None, unless the sizes fit each other.
std::optional<Work> work_of(const Tensor& a, const Tensor& b) {
  if (a.device != 0 || std::max(a.type, b.type) >= kTypes.size() || a.sizes().empty() ||
      b.sizes().size() < 2 || a.elements <= 0 || b.elements <= 0)
    return {};
  const Sizes matrix = b.sizes().last(2);
  const int64_t depth = a.sizes().back();
  if (depth != matrix[0] && depth != matrix[1]) return {};
  const auto columns = static_cast<uint64_t>(matrix[0] * matrix[1] / depth);
  const uint64_t rows = product(a.sizes().first(a.sizes().size() - 1));
  Work work{};
  work.flops = 2 * product(a.sizes()) * columns;
  work.type = multiplies_of(kTypes[a.type].name);
  work.activation_bytes =
      product(a.sizes()) * kTypes[a.type].bytes + rows * columns * kTypes[a.type].product_bytes;
  work.other_bytes = product(b.sizes()) * kTypes[b.type].bytes;
  return work;
}

}  // namespace

opstat_op with_input(opstat_op op, const Tensor& input) {
  Hash hash;
  add_to(hash.number(op), input);
  return shapes.find(hash, [&] {
    Text<> shape;
    add_to(shape, input);
    return opstat_shaped(op, shape.c_str());
  });
}

opstat_op with_factors(opstat_op op, const Tensor& a, const Tensor& b) {
  Hash hash;
  add_to(hash.number(op), a);
  add_to(hash, b);
  return shapes.find(hash, [&] {
    Text<> shape;
    add_to(shape, a);
    add_to(shape, b);
    return with_work(op, shape, work_of(a, b));
  });
}

}  // namespace opstat::adapters::ctranslate2
