#pragma once

#include <algorithm>
#include <cstdint>

namespace opstat::daemon {

// Turns markers' timestamps into the time of the kernel's records. The kernel's own factors are
// not to be had in most virtual machines, so this measures them.
class TickClock {
 public:
  // Takes a few milliseconds.
  explicit TickClock(bool use_cpu_counter);

  // Whether the CPU's counter runs at one rate, and in step on all CPUs.
  static bool cpu_counter_is_stable();

  bool uses_cpu_counter() const { return use_cpu_counter_; }
  double ns_per_tick() const { return ns_per_tick_; }

  // Cheap when it is not due.
  void recalibrate(uint64_t now);

  // Never later than `now`, whatever the ticks are.
  uint64_t to_ns(uint64_t ticks, uint64_t now) const {
    const double offset =
        static_cast<double>(static_cast<int64_t>(ticks - last_.ticks)) * ns_per_tick_;
    const auto ns =
        static_cast<int64_t>(last_.ns) + static_cast<int64_t>(std::clamp(offset, -1e18, 1e18));
    return std::min(static_cast<uint64_t>(std::max<int64_t>(ns, 0)), now);
  }

 private:
  struct Moment {
    uint64_t ticks = 0;
    uint64_t ns = 0;
  };
  static Moment measure();
  void fit(Moment moment);

  bool use_cpu_counter_;
  Moment first_;
  Moment last_;
  double ns_per_tick_ = 1;
};

}  // namespace opstat::daemon
