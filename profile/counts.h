#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace opstat::profile {

inline constexpr size_t kMaxEvents = 16;
// Half the width of a 95% interval, in standard deviations.
inline constexpr double kSigmas = 1.96;

// One bit for each of a process's events.
using EventMask = uint32_t;

constexpr EventMask bit(size_t event) { return EventMask{1} << event; }
constexpr bool has(EventMask events, size_t event) { return (events & bit(event)) != 0; }

// Calls `visit` with each event of a mask.
template <typename Visit>
void for_each_event(EventMask events, Visit&& visit) {
  for (; events; events &= events - 1) visit(static_cast<size_t>(std::countr_zero(events)));
}

// One number for each of a process's events.
struct Counts : std::array<uint64_t, kMaxEvents> {
  Counts() : array{} {}

  Counts& operator+=(const Counts& other) {
    for (size_t event = 0; event < kMaxEvents; ++event) (*this)[event] += other[event];
    return *this;
  }
  friend Counts operator+(Counts a, const Counts& b) { return a += b; }
};

// What `count` would have been over the whole, of which it is over a part that is not 0.
inline uint64_t scale_up(uint64_t count, uint64_t part, uint64_t whole) {
  if (part >= whole) return count;
  const double scaled =
      static_cast<double>(count) * static_cast<double>(whole) / static_cast<double>(part);
  return static_cast<uint64_t>(std::min(scaled + 0.5, 1e19));
}

inline uint64_t minus_or_zero(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

}  // namespace opstat::profile
