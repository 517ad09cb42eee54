// Works out what the runtime's profiler costs a run, from the times of the profiler's own calls.
//
// All between two nodes is its work, and so is the formatting of the events after the run. It also
// describes each node's inputs and outputs inside the node's event. The run's shortest node, such
// as a Reshape, is little else. A model may have no short node, so the time between nodes is a
// bound.
#pragma once

#include <algorithm>
#include <utility>

#include "adapters/common/budget.h"
#include "adapters/common/hook_cost.h"

namespace opstat::adapters::ort {

class ProfilerCost {
 public:
  void begin_run() { *this = {}; }

  void begin_node() {
    const uint64_t gap_ns = lap();
    if (!std::exchange(in_node_, true) && nodes_) add_gap(gap_ns);
  }
  void end_node() {
    const uint64_t ns = lap();
    std::exchange(in_node_, false) ? void(shortest_ns_ = std::min(shortest_ns_, ns)) : add_gap(ns);
    ++nodes_;
  }

  void end_run() {
    constexpr uint64_t kMostTimesGap = 4;
    if (!nodes_) return;
    hook_cost.add(gaps_ns_ + std::min(shortest_ns_ * nodes_, kMostTimesGap * gaps_ns_));
    end_cpu_ns_ = now_ns(CLOCK_THREAD_CPUTIME_ID);
  }
  void end_profile() {
    if (end_cpu_ns_)
      add_cost_around_inference(now_ns(CLOCK_THREAD_CPUTIME_ID) - std::exchange(end_cpu_ns_, 0));
  }

 private:
  uint64_t lap() {
    const uint64_t before = std::exchange(last_ns_, now_ns());
    return last_ns_ - before;
  }
  void add_gap(uint64_t ns) { gaps_ns_ += ns < HookCost::kLongestNs ? ns : 0; }

  uint64_t last_ns_ = 0;
  uint64_t gaps_ns_ = 0;
  uint64_t shortest_ns_ = UINT32_MAX;
  uint64_t nodes_ = 0;
  uint64_t end_cpu_ns_ = 0;
  bool in_node_ = false;
};

}  // namespace opstat::adapters::ort
