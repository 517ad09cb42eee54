#pragma once

#include <cstdint>

namespace opstat::collectors {

// The fields of perf_event_attr that select an event.
struct EventCode {
  enum class Modes : uint32_t { kUser, kKernel, kBoth };

  uint32_t type = 0;
  uint32_t breakpoint_type = 0;
  uint64_t config = 0;
  uint64_t config1 = 0;
  uint64_t config2 = 0;
  Modes modes = Modes::kUser;
  // What one count stands for, such as the bytes of a cache line. The kernel never sees it:
  // readings and samples are multiplied by it as they come in.
  uint32_t scale = 1;

  bool operator==(const EventCode&) const = default;
  bool is_hardware() const;
  // Too frequent for a sample of every count.
  bool is_frequent() const;
  bool counts_kernel() const { return modes != Modes::kUser; }
  // As the kernel's records have them.
  bool is_page_faults() const;
  bool is_task_clock() const;
};

}  // namespace opstat::collectors
