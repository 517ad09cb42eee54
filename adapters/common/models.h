// Keeps the nodes of several models apart, though they have the same names.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace opstat::adapters {

struct Model {
  // Whether this is its first inference.
  bool starts() { return !has_run.load(std::memory_order_relaxed) && !has_run.exchange(true); }

  uint64_t identity = 0;
  std::atomic<bool> in_use = false;
  std::atomic<bool> has_run = false;
  char prefix[96] = {};  // for its nodes' names: empty for the first, then as "name#2/"
};

// A model with this identity that is not in use, as when it is loaded again, or else a new one.
// Past 256 models the later ones share one.
Model& claim_model(uint64_t identity, std::string_view name);

// The one that has been claimed with this identity, if any.
Model* find_model(uint64_t identity);

}  // namespace opstat::adapters
