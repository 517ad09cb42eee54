// Finds how much each level of the caches really holds. Linux may list an L3 of which a virtual
// machine gets little or nothing.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

namespace opstat::client::roofs {

// One thread's bandwidth, by the bytes that it reads again and again. The last is from DRAM.
using Sweep = std::map<size_t, double>;

std::vector<size_t> sizes_to_sweep(size_t most_bytes);

// Takes the sizes that Linux lists, from L1 on. A level that is no faster than the next gets 0.
std::vector<size_t> capacities_in(const Sweep& sweep, std::span<const size_t> listed);

// A size that fits a level well, and is far too large for the level before. 0 if there is none.
size_t working_set(size_t capacity, size_t capacity_before);

}  // namespace opstat::client::roofs
