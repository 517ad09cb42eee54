#include "daemon/markers/tick_clock.h"

#include <opstat/detail/system.h>

#include <thread>

#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::daemon {

TickClock::TickClock(bool use_cpu_counter) : use_cpu_counter_(use_cpu_counter) {
  if (!use_cpu_counter_) return;
  first_ = measure();
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  fit(measure());
}

bool TickClock::cpu_counter_is_stable() {
#ifdef __x86_64__
  // The kernel takes the TSC off this list when it finds it unstable.
  const std::string sources =
      os::read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource")
          .value_or("");
  return (" " + sources + " ").find(" tsc ") != std::string::npos;
#else
  return true;
#endif
}

TickClock::Moment TickClock::measure() {
  Moment best;
  uint64_t narrowest = UINT64_MAX;
  for (int i = 0; i < 16; ++i) {
    const uint64_t before = os::now_ns();
    const uint64_t ticks = opstat_cpu_ticks_();
    const uint64_t width = os::now_ns() - before;
    if (width < narrowest) best = {ticks, before + width / 2};
    narrowest = std::min(narrowest, width);
  }
  return best;
}

void TickClock::fit(Moment moment) {
  last_ = moment;
  scaled_ns_per_tick_ = static_cast<int64_t>((Wide{last_.ns - first_.ns} << 32) /
                                             std::max<uint64_t>(last_.ticks - first_.ticks, 1));
}

void TickClock::recalibrate(uint64_t now) {
  // Reaching less far ahead than the rate was measured over keeps the error to that of a moment.
  const uint64_t reach = std::min((last_.ns - first_.ns) / 2, os::kSecond);
  if (!use_cpu_counter_ || now < last_.ns + reach) return;
  const Moment moment = measure();
  const uint64_t expected = to_ns(moment.ticks, UINT64_MAX);
  const uint64_t error = std::max(expected, moment.ns) - std::min(expected, moment.ns);
  if (error <= (moment.ns - last_.ns) / 1000 + 10'000) return fit(moment);
  // The machine was suspended or migrated: move the whole line, and keep its slope.
  first_ = {first_.ticks + (moment.ticks - last_.ticks), first_.ns + (moment.ns - last_.ns)};
  last_ = moment;
}

}  // namespace opstat::daemon
