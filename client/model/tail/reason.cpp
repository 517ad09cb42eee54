#include "client/model/tail/reason.h"

#include <cmath>

namespace opstat::client {
namespace {

// What one costs. A fault's cost spreads widely, with the page's size and with virtualisation.
constexpr double kCheapFaultNs = 1000;
constexpr double kDearFaultNs = 10'000;
constexpr double kMissNs = 200;
constexpr double kHigherRate = 1.5;

// Of an event, from a median call to a slow one.
struct Rise {
  double from = 0;
  double to = 0;
  double at_least = 0;  // what chance does not explain
};

// Whether `events` rose by more than `base` did.
bool outgrows(const Rise& events, const Rise& base) {
  return events.at_least > 0 && events.to * base.from >= kHigherRate * events.from * base.to;
}

}  // namespace

const char* words_for(v1::Tail::Reason reason) {
  switch (reason) {
    case v1::Tail::REASON_MORE_WORK:
      return "more work";
    case v1::Tail::REASON_CACHE_MISSES:
      return "cache misses";
    case v1::Tail::REASON_PAGE_FAULTS:
      return "page faults";
    case v1::Tail::REASON_OFF_CPU:
      return "off the CPU";
    case v1::Tail::REASON_WAITING_FOR_CPU:
      return "waited for a CPU";
    case v1::Tail::REASON_MORE_TOKENS:
      return "more tokens";
    case v1::Tail::REASON_MORE_INFERENCES:
      return "more inferences";
    default:
      return "unknown";
  }
}

// A sampled mean has no error if every count had its sample.
Quantity quantity_of(const v1::Tail::Mean& mean) {
  Quantity count{Quantity::State::kKnown, mean.value(), mean.method(), mean.error()};
  if (count.is_estimate() && mean.method() != v1::METHOD_SAMPLED && mean.error() == 0)
    count.error.reset();
  return count;
}

const v1::Tail::Mean* find_mean(const v1::Tail::Calls& calls, std::optional<size_t> event) {
  for (const v1::Tail::Mean& mean : calls.counts()) {
    if (mean.event() == event) return &mean;
  }
  return nullptr;
}

v1::Tail::Reason reason_for(const v1::Tail::Calls& slow, const v1::Tail::Calls& median,
                            const KnownEvents& known) {
  if (slow.wall_ns() < kSlowRatio * median.wall_ns()) return v1::Tail::REASON_UNKNOWN;
  const auto rise_of = [&](std::optional<size_t> event) -> std::optional<Rise> {
    const v1::Tail::Mean* from = find_mean(median, event);
    const v1::Tail::Mean* to = find_mean(slow, event);
    if (!from || !to) return std::nullopt;
    return Rise{from->value(), to->value(),
                to->value() - from->value() - std::hypot(from->error(), to->error())};
  };
  const Rise wall{median.wall_ns(), slow.wall_ns(), slow.wall_ns() - median.wall_ns()};
  if (slow.has_off_cpu_ns() && median.has_off_cpu_ns() &&
      slow.off_cpu_ns() - median.off_cpu_ns() > wall.at_least / 2) {
    const bool read_pages = rise_of(known.find("major-faults")).value_or(Rise{}).at_least >= 0.5;
    return read_pages ? v1::Tail::REASON_PAGE_FAULTS : v1::Tail::REASON_OFF_CPU;
  }

  const auto cpu = rise_of(known.cpu_time);
  const Rise time = cpu.value_or(wall);
  const double half_ns = std::max(time.at_least, wall.at_least) / 2;
  const Rise faults = rise_of(known.find("page-faults")).value_or(Rise{});
  const double more_faults = outgrows(faults, time) ? faults.at_least : 0;
  if (more_faults * kCheapFaultNs >= half_ns) return v1::Tail::REASON_PAGE_FAULTS;
  const auto instructions = rise_of(known.find("instructions"));
  // At the median calls' pace.
  if (instructions && instructions->at_least > 0 &&
      instructions->at_least * time.from >= half_ns * instructions->from)
    return v1::Tail::REASON_MORE_WORK;
  if (more_faults * kDearFaultNs >= half_ns) return v1::Tail::REASON_PAGE_FAULTS;
  const Rise misses = rise_of(known.misses).value_or(Rise{});
  if (outgrows(misses, instructions.value_or(time)) && misses.at_least * kMissNs >= half_ns)
    return v1::Tail::REASON_CACHE_MISSES;
  if (!instructions && cpu && cpu->at_least >= half_ns) return v1::Tail::REASON_MORE_WORK;
  return v1::Tail::REASON_UNKNOWN;
}

}  // namespace opstat::client
