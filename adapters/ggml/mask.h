// How much of a KV cache attention reads.
//
// llama.cpp pads the cache to a multiple of 256 cells, and its kernel skips the cells that a mask
// hides, so the sizes do not tell. All layers share a mask or two, which are read once in a graph.
#pragma once

#include <array>
#include <cstdint>

namespace opstat::adapters::ggml {

struct Tensor;

// Sums over the mask's matrices. Both are rounded down by less than an eighth, so that a cache
// that grows makes few shapes.
struct Unmasked {
  int64_t keys = 0;   // of the query that sees the most
  int64_t pairs = 0;  // of a query and a key
};

// Those that one thread has read in one graph.
class Masks {
 public:
  // The mask is of f16, and has been computed.
  const Unmasked& unmasked(const Tensor& mask, int64_t queries);

 private:
  struct Entry {
    const Tensor* mask = nullptr;
    Unmasked unmasked;
  };
  std::array<Entry, 2> latest_{};
};

}  // namespace opstat::adapters::ggml
