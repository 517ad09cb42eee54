// The limit that cgroups of either version put on a process's CPU time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace opstat::os {

struct CpuQuota {
  double cpus = 0;
  std::string folder;  // of the cgroup that has it
};

// Since the cgroup began.
struct Throttling {
  uint64_t periods = 0;
  uint64_t throttled_periods = 0;
  uint64_t throttled_ns = 0;
};

// The tightest one of its cgroup and those above it.
std::optional<CpuQuota> find_cpu_quota(uint32_t pid);
std::optional<Throttling> read_throttling(const CpuQuota& quota);

}  // namespace opstat::os
