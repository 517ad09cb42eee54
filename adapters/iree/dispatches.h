// Makes calls of IREE's dispatches: from their times, or through the runtime's call hooks.
#pragma once

#include <opstat/opstat.h>

#include <span>
#include <string_view>

namespace opstat::adapters::iree {

struct Dispatch {
  opstat_op op;
  uint64_t begin_ns;
  uint64_t end_ns;
  uint64_t work_ns;  // of all its workgroups, or 0
};

opstat_op define_dispatch(std::string_view name);

// All since the last one. It reorders them.
void report_inference(std::span<Dispatch> dispatches);

}  // namespace opstat::adapters::iree
