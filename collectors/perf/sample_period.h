// Chooses the period of one sampled counter: the number of counts from one sample to the next.
//
// The kernel can do that itself (`freq`), but it follows the last few milliseconds, so an op's
// period depends on the op before it: a quiet op beside a miss-heavy one came out up to 66% low.
// From Linux 6.10 it also leaves a group's members with whatever period a burst gave them.
//
// A period that stays as it is gives every count the same chance of being sampled. So this one
// follows the mean rate over up to a second of running, and changes seldom: each change throws away
// the part of a period that has been counted, half a sample on average. It is a prime that is drawn
// by chance, and drawn again after some thousand samples, so no loop stays in step with it.
#pragma once

#include <cstdint>
#include <random>

namespace opstat::collectors {

// In samples for each second that the counter runs.
struct SampleRate {
  double wanted = 0;
  double allowed = 0;  // past this the kernel throttles the counter, which then counts nothing
};

class SamplePeriod {
 public:
  // `count_rate` is a guess of the counts in a second, which had better be too high than too low.
  SamplePeriod(double count_rate, SampleRate rate, uint32_t seed);

  uint64_t period() const { return period_; }

  void add_sample(uint64_t time);
  void note_throttled() { throttled_ = true; }
  // Whether so many samples come that the next review must not wait.
  bool is_urgent() const;

  // Takes the counter's reading. Returns whether period() has changed.
  bool review(uint64_t value, uint64_t running_ns, SampleRate rate);
  // The time from that review to the next: a second, but less after the start, a burst or a fall.
  uint64_t review_interval_ns() const { return review_interval_ns_; }

  // How many samples the counter's readings call for, and how many have come.
  uint64_t samples_due() const { return due_before_ + (value_ - value_at_change_) / period_; }
  uint64_t samples() const { return samples_; }

 private:
  double burst_rate() const;
  void measure(uint64_t running_ns);
  void hold_after_burst(uint64_t running_ns);
  double fitting_period() const;
  void draw();

  std::minstd_rand random_;
  SampleRate rate_;
  double count_rate_;
  double aim_ = 0;  // the period was drawn from around this
  uint64_t period_ = 0;
  uint64_t review_interval_ns_;

  uint64_t value_ = 0;
  uint64_t samples_ = 0;
  uint64_t value_at_change_ = 0;
  uint64_t samples_at_change_ = 0;
  uint64_t due_before_ = 0;

  // The stretch of running over which the rate is being measured.
  struct Window {
    uint64_t length_ns = 0;
    uint64_t start_ns = 0;
    uint64_t start_value = 0;
    uint64_t start_samples = 0;
  } window_;

  uint64_t batch_start_time_ = 0;
  double peak_rate_ = 0;  // of a batch of samples, since the last review
  bool throttled_ = false;
  // After a burst the period stays long enough for another, each time for twice as long.
  double least_period_ = 0;
  uint64_t hold_ns_ = 0;
  uint64_t hold_until_ns_ = 0;
};

}  // namespace opstat::collectors
