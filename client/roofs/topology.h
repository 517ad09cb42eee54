// The CPUs and the memory that this process may use, and the caches that Linux lists.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace opstat::client::roofs {

struct Cpu {
  struct Cache {
    size_t bytes = 0;
    int first_cpu = 0;  // of those that share it
  };

  int number = 0;
  int first_sibling = 0;      // on its core
  uint64_t capacity = 0;      // which ranks the kinds of core
  std::vector<Cache> caches;  // for data, from L1 on
};

// `folder` is that of the CPUs in sysfs. The fastest come first, and then one thread of each core
// before any second one.
std::vector<Cpu> read_cpus(std::span<const int> numbers, const std::string& folder);
// The bytes that Linux and the cgroups of this process leave it.
size_t free_memory();

// At most five, from one thread to all that the quota keeps busy.
std::vector<size_t> team_sizes(std::span<const Cpu> cpus, std::optional<double> quota);

// What each thread of a team has of one level of the caches.
size_t share_of_cache(std::span<const Cpu> team, size_t level);

}  // namespace opstat::client::roofs
