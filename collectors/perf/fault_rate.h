// Decides when page faults are too many for a record of each.
//
// The kernel could adapt the period itself, but it does so from the times of the last samples. In a
// regular loop that favours some ops: one with a quarter of the faults came out 5% short.
//
// Each new thread begins a whole period, so one with fewer faults than that would get no record at
// all. While threads come and go, every fault therefore gets one.
#pragma once

#include <array>
#include <random>
#include <utility>

#include "os/clock.h"

namespace opstat::collectors {

class FaultRate {
 public:
  explicit FaultRate(bool thins = false) : thins_(thins) {}

  // A prime, which is in step only with a loop of a multiple of so many faults; and not the same
  // for each process.
  uint32_t period() const { return period_; }
  bool thins() const { return thins_; }

  void add(uint64_t faults) { faults_ += faults; }
  void add_exit(uint64_t time) {
    // The oldest of the last few is the one that is replaced.
    const uint64_t oldest = std::exchange(exits_[next_exit_++ % exits_.size()], time);
    if (oldest) churns_until_ns_ = std::max(churns_until_ns_, oldest + 64 * os::kSecond);
  }

  // Returns whether thins() has changed. That interrupts every thread, so it happens ever less.
  bool update(uint64_t now) {
    const uint64_t ns = now - since_ns_;
    const bool is_over = ns >= (thins_ ? calm_ns_ : os::kSecond);
    const bool churns = now < churns_until_ns_;
    const bool changes =
        thins_ ? churns || (is_over && faults_ < ns / os::kMillisecond) : !churns && faults_ > 5000;
    if (!changes && !is_over) return false;
    if (changes && !thins_) calm_ns_ = std::min(2 * calm_ns_, 64 * os::kSecond);
    thins_ = thins_ != changes;
    since_ns_ = now;
    faults_ = 0;
    return changes;
  }

 private:
  static constexpr std::array<uint32_t, 16> kPrimes{53, 59, 61,  67,  71,  73,  79,  83,
                                                    89, 97, 101, 103, 107, 109, 113, 127};

  uint32_t period_ = kPrimes[std::random_device()() % kPrimes.size()];
  bool thins_;
  uint64_t since_ns_ = os::now_ns();
  uint64_t calm_ns_ = os::kSecond;
  uint64_t faults_ = 0;
  std::array<uint64_t, 8> exits_{};
  size_t next_exit_ = 0;
  uint64_t churns_until_ns_ = 0;
};

}  // namespace opstat::collectors
