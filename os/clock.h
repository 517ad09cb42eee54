#pragma once

#include <cstdint>
#include <ctime>

namespace opstat::os {

inline constexpr uint64_t kMillisecond = 1'000'000;
inline constexpr uint64_t kSecond = 1'000'000'000;

// Markers and kernel records are joined on this clock, because NTP does not bend it.
inline constexpr clockid_t kClock = CLOCK_MONOTONIC_RAW;

// How far a process's time namespace puts that clock ahead of the kernel's records, modulo 2^64.
uint64_t clock_offset_of(uint32_t pid);
extern const uint64_t kOwnClockOffset;

inline uint64_t now_ns(clockid_t clock = kClock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * kSecond + static_cast<uint64_t>(now.tv_nsec) -
         (clock == kClock ? kOwnClockOffset : 0);
}

// When long work is to stop and return, so that other work can come between. By default, never.
struct Deadline {
  bool has_passed() const { return ns != UINT64_MAX && now_ns() >= ns; }

  uint64_t ns = UINT64_MAX;
};

}  // namespace opstat::os
