#include "adapters/common/hook_cost.h"

#include <opstat/adapter.h>

#include <utility>

#include "adapters/common/memo.h"

namespace opstat::adapters {
namespace {

constexpr uint32_t kOneIn = 16;

}  // namespace

uint32_t random_below(uint32_t limit) {
  thread_local uint64_t state = 0;
  state = (state ? state : now_ns()) + 0x9e3779b97f4a7c15;
  return static_cast<uint32_t>(Hash().number(state).number(state).value() % limit);
}

void HookCost::start_timing() {
  until_timed_ = 1 + static_cast<int32_t>(random_below(2 * kOneIn - 1));
  now_ns();  // so that the clock's own code is in the cache
  since_ns_ = now_ns();
}

void HookCost::stop_timing() {
  constexpr uint64_t kWorthReportingNs = 500'000;
  // One reading of the clock stays in it. That is about what the way into and out of a hook costs.
  const uint64_t ns = now_ns() - std::exchange(since_ns_, 0);
  if (ns < kLongestNs) ns_ += kOneIn * ns;
  if (!is_in_inference && ns_ >= kWorthReportingNs) report();
}

uint64_t HookCost::report(uint64_t around_ns) {
  if (ns_ || around_ns) opstat_hook_cost(ns_, around_ns);
  return std::exchange(ns_, 0);
}

}  // namespace opstat::adapters
