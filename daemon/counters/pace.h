#pragma once

#include <algorithm>
#include <utility>

#include "os/clock.h"

namespace opstat::daemon {

// When to drain a family's rings: often enough that they stay nearly empty, and no more, since the
// daemon shares the programs' CPUs.
class Pace {
 public:
  uint64_t due_ns() const { return due_ns_; }
  // Then programs are to wake the daemon if their rings fill.
  bool sleeps_long() const { return interval_ns_ > os::kMillisecond; }
  void wake() { due_ns_ = 0; }
  // A wake-up from here on is for the drain after this one.
  void begin_drain() {
    due_ns_ = UINT64_MAX;
    churns_ = false;
  }
  void note_fullness(double of_ring) { fullest_ = std::max(fullest_, of_ring); }
  // Threads come and go too fast for a wake-up at each, so it is to look every millisecond.
  void note_churn() { churns_ = true; }
  bool churns() const { return churns_; }
  // For the next drain only.
  void drain_by(uint64_t time) { deadline_ns_ = std::min(deadline_ns_, time); }
  void note_held_back() { was_held_back_ = true; }
  bool was_held_back() const { return was_held_back_; }

  void drained(uint64_t now) {
    const double fullest = std::exchange(fullest_, 0);
    if (churns_) drain_by(now);
    if (fullest > 1.0 / 8) interval_ns_ /= fullest > 1.0 / 2 ? 1024 : 4;
    if (fullest < 1.0 / 32) interval_ns_ *= 2;
    interval_ns_ =
        std::clamp(interval_ns_, os::kMillisecond, (fullest > 0 ? 256 : 1024) * os::kMillisecond);
    // On a grid, so that families share wake-ups.
    due_ns_ = std::min(due_ns_, (now / interval_ns_ + 1) * interval_ns_);
    due_ns_ = std::min(due_ns_,
                       std::max(std::exchange(deadline_ns_, UINT64_MAX), now + os::kMillisecond));
  }

 private:
  uint64_t interval_ns_ = os::kMillisecond;
  uint64_t due_ns_ = 0;
  uint64_t deadline_ns_ = UINT64_MAX;
  double fullest_ = 0;
  bool churns_ = false;
  bool was_held_back_ = false;
};

}  // namespace opstat::daemon
