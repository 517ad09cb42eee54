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
  double ns_per_tick() const { return static_cast<double>(scaled_ns_per_tick_) / 0x1p32; }

  // Cheap when it is not due.
  void recalibrate(uint64_t now);

  // Never later than `now`, whatever the ticks are.
  uint64_t to_ns(uint64_t ticks, uint64_t now) const {
    const Wide ns =
        last_.ns + (Wide{static_cast<int64_t>(ticks - last_.ticks)} * scaled_ns_per_tick_ >> 32);
    return static_cast<uint64_t>(std::clamp<Wide>(ns, 0, now));
  }

 private:
  using Wide = __int128_t;

  struct Moment {
    uint64_t ticks = 0;
    uint64_t ns = 0;
  };
  static Moment measure();
  void fit(Moment moment);

  bool use_cpu_counter_;
  Moment first_;
  Moment last_;
  int64_t scaled_ns_per_tick_ = int64_t{1} << 32;
};

}  // namespace opstat::daemon
