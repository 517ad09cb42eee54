// The CPU's own PMUs, as sysfs describes them.
#pragma once

#include <vector>

#include "collectors/request/event_code.h"
#include "os/error.h"

namespace opstat::collectors {

inline constexpr std::string_view kPmuFolder = "/sys/bus/event_source/devices";

struct Pmu {
  std::string name;
  std::string folder;
  uint32_t type = 0;
  std::vector<int> cpus;  // empty for all

  bool has_event(std::string_view event) const;
  // Of terms such as "event=0x3c,umask=1,edge", or the name of one of its events.
  Result<EventCode> encode(std::string_view terms) const;
};

// Those that count a thread. There are several on a CPU with several kinds of core.
std::vector<Pmu> core_pmus(std::string_view pmu_folder = kPmuFolder);

// kernel.perf_event_max_sample_rate, which the kernel lowers by itself where interrupts are slow.
double allowed_sample_rate();

}  // namespace opstat::collectors
