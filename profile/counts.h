#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace opstat::profile {

inline constexpr size_t kMaxEvents = 16;

// One bit for each of a process's events.
using EventMask = uint32_t;

// One number for each of a process's events.
struct Counts : std::array<uint64_t, kMaxEvents> {
  Counts() : array{} {}

  Counts& operator+=(const Counts& other) {
    for (size_t event = 0; event < kMaxEvents; ++event) (*this)[event] += other[event];
    return *this;
  }
  friend Counts operator+(Counts a, const Counts& b) { return a += b; }
};

inline uint64_t minus_or_zero(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

}  // namespace opstat::profile
