// Measures what a hook costs where it runs, with the caches as the model leaves them. That can be
// several times what the same hook costs in a loop.
#pragma once

#include <cstdint>

#include "adapters/common/clock.h"

namespace opstat::adapters {

// From 0 to below `limit`.
uint32_t random_below(uint32_t limit);

// The time that hooks take on one thread.
class HookCost {
 public:
  // A longer stretch is a thread that was preempted, or the naming of a new op.
  static constexpr uint64_t kLongestNs = 50'000;

  // They enclose a hook's work. Only one stretch in 16 is timed, at random, and counts for 16.
  void start() {
    if (--until_timed_ <= 0) start_timing();
  }
  void stop() {
    if (since_ns_) stop_timing();
  }
  void add(uint64_t ns) { ns_ += ns; }

  // Reports all since the last time, and returns it.
  uint64_t report(uint64_t around_ns = 0);
  // Between inferences, or in a program that has none, it reports unasked.
  bool is_in_inference = false;

 private:
  void start_timing();
  void stop_timing();

  int32_t until_timed_ = 0;
  uint64_t since_ns_ = 0;
  uint64_t ns_ = 0;
};

inline thread_local constinit HookCost hook_cost;

class TimedHook {
 public:
  TimedHook() { cost_.start(); }
  ~TimedHook() { cost_.stop(); }
  TimedHook(const TimedHook&) = delete;
  TimedHook& operator=(const TimedHook&) = delete;

 private:
  HookCost& cost_ = hook_cost;
};

}  // namespace opstat::adapters
