// What a CPU quota has done to a process over time, so that any window can be told of.
#pragma once

#include <vector>

#include "os/cpu_quota.h"

namespace opstat::v1 {
class Process;
}

namespace opstat::daemon {

class QuotaWatch {
 public:
  explicit QuotaWatch(uint32_t pid) : pid_(pid) {}

  // Reads it now.
  void update(uint64_t now);
  // Often enough that little is missed of a cgroup that goes with its process.
  void update_if_due(uint64_t now);
  // From the first reading in the window to the last, so it never tells of more than there was.
  void describe(uint64_t from_ns, uint64_t until_ns, v1::Process& out) const;

 private:
  struct Reading {
    uint64_t time_ns = 0;
    os::Throttling throttling;
  };

  void look_for_quota(uint64_t now);
  void thin_out();

  uint32_t pid_;
  uint64_t next_search_ns_ = 0;
  uint64_t next_reading_ns_ = 0;
  std::optional<os::CpuQuota> quota_;
  std::vector<Reading> readings_;  // the older, the farther apart
};

}  // namespace opstat::daemon
