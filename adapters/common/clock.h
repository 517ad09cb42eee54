#pragma once

#include <cstdint>
#include <ctime>

namespace opstat::adapters {

inline uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

inline uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return nanoseconds(now);
}

}  // namespace opstat::adapters
