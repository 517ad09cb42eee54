#include "adapters/ggml/mask.h"

#include <algorithm>
#include <bit>

#include "adapters/ggml/node.h"

namespace opstat::adapters::ggml {
namespace {

int64_t count_unmasked(const uint16_t* row, int64_t cells) {
  constexpr uint16_t kMinusInfinity = 0xfc00;
  constexpr int kBlock = 64;  // a loop of known length is vectorised
  int64_t count = 0;
  for (; cells >= kBlock; cells -= kBlock, row += kBlock) {
    uint16_t in_block = 0;
    for (int cell = 0; cell < kBlock; ++cell)
      in_block = static_cast<uint16_t>(in_block + (row[cell] != kMinusInfinity));
    count += in_block;
  }
  return count + cells - std::count(row, row + cells, kMinusInfinity);
}

int64_t to_four_bits(int64_t count) {
  const int dropped = 64 - std::countl_zero(static_cast<uint64_t>(count) >> 4);
  return count >> dropped << dropped;
}

}  // namespace

const Unmasked& Masks::unmasked(const Tensor& mask, int64_t queries) {
  for (const Entry& entry : latest_) {
    if (entry.mask == &mask) return entry.unmasked;
  }
  const auto offset = [&](int64_t index, size_t axis) {
    return static_cast<size_t>(index) * mask.strides[axis];
  };
  Unmasked sum;
  for (int64_t matrix = 0; matrix < mask.sizes[2] * mask.sizes[3]; ++matrix) {
    const char* rows = static_cast<const char*>(mask.data) + offset(matrix % mask.sizes[2], 2) +
                       offset(matrix / mask.sizes[2], 3);
    int64_t most = 0;
    for (int64_t query = 0; query < std::min(queries, mask.sizes[1]); ++query) {
      const int64_t keys =
          count_unmasked(reinterpret_cast<const uint16_t*>(rows + offset(query, 1)), mask.sizes[0]);
      most = std::max(most, keys);
      sum.pairs += keys;
    }
    sum.keys += most;
  }
  latest_ = {Entry{&mask, {to_four_bits(sum.keys), to_four_bits(sum.pairs)}}, latest_[0]};
  return latest_[0].unmasked;
}

}  // namespace opstat::adapters::ggml
