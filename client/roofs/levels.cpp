#include "client/roofs/levels.h"

#include <algorithm>
#include <cstdint>

#include "client/roofs/kernels.h"

namespace opstat::client::roofs {

std::vector<size_t> sizes_to_sweep(size_t most_bytes) {
  std::vector<size_t> sizes;
  for (size_t bytes = 2 * kReadUnit; 2 * bytes <= most_bytes; bytes *= 2)
    sizes.insert(sizes.end(), {bytes, bytes + bytes / 2});
  sizes.push_back(most_bytes);
  return sizes;
}

size_t working_set(size_t capacity, size_t capacity_before) {
  const size_t bytes = std::min(capacity / 2, capacity_before ? 8 * capacity_before : SIZE_MAX);
  return 2 * bytes >= 3 * capacity_before ? bytes / kReadUnit * kReadUnit : 0;
}

std::vector<size_t> capacities_in(const Sweep& sweep, std::span<const size_t> listed) {
  constexpr double kLeastStep = 1.1;
  std::vector<size_t> capacities(listed.size());
  double slower = sweep.rbegin()->second;
  for (size_t level = listed.size(); level-- > 0;) {
    // From where the level before has no more effect.
    const auto first = sweep.lower_bound(level ? 2 * listed[level - 1] : 0);
    double best = 0;
    for (auto at = first; at != sweep.end() && at->first <= listed[level]; ++at)
      best = std::max(best, at->second);
    if (best < kLeastStep * slower) continue;
    for (auto at = first; at != sweep.end() && at->first <= listed[level]; ++at) {
      if (at->second >= (best + slower) / 2) capacities[level] = at->first;
    }
    slower = best;
  }
  return capacities;
}

}  // namespace opstat::client::roofs
