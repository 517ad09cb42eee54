// The CPUs that a thread runs on, and the caches that Linux lists for a CPU.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace opstat::os {

// Those of the calling thread.
std::vector<int> allowed_cpus();
// Keeps the calling thread on these CPUs. It returns false if Linux refuses.
bool stay_on(std::span<const int> cpus);

struct CpuCache {
  bool is_first_level = false;
  bool is_for_instructions = false;
  uint64_t bytes = 0;
  uint64_t ways = 0;      // 0 if Linux does not tell
  std::vector<int> cpus;  // that share it
};

// `folder` is that of one CPU in sysfs. They come from L1 on, without those of unknown size.
std::vector<CpuCache> caches_of_cpu(const std::string& folder);

}  // namespace opstat::os
