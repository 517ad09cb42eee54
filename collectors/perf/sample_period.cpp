#include "collectors/perf/sample_period.h"

#include <algorithm>
#include <utility>

#include "os/clock.h"

namespace opstat::collectors {
namespace {

constexpr double kShortestPeriod = 256;
constexpr double kLongestPeriod = 2e9;
constexpr uint64_t kShortestWindowNs = 4 * os::kMillisecond;
constexpr uint64_t kStepNs = 128 * os::kMillisecond;
constexpr uint64_t kBatch = 32;

bool is_prime(uint64_t number) {
  for (uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

double each_second(uint64_t count, uint64_t ns) {
  return 1e9 * static_cast<double>(count) / static_cast<double>(std::max<uint64_t>(ns, 1));
}

}  // namespace

SamplePeriod::SamplePeriod(double count_rate, SampleRate rate, uint32_t seed)
    : random_(seed),
      rate_(rate),
      count_rate_(count_rate),
      review_interval_ns_(kShortestWindowNs),
      window_{kShortestWindowNs} {
  random_.discard(2);  // its first numbers are close for seeds that are
  draw();
}

void SamplePeriod::add_sample(uint64_t time) {
  // A thread that has only waited so far has begun to work.
  review_interval_ns_ = std::min(review_interval_ns_, std::max(window_.length_ns, kStepNs));
  if ((samples_++ - samples_at_change_) % kBatch != 0) return;
  if (const uint64_t start = std::exchange(batch_start_time_, time); start && time > start)
    peak_rate_ = std::max(peak_rate_, each_second(kBatch, time - start));
}

// At 25,000 a second, interrupts take a twentieth of a thread's time.
double SamplePeriod::burst_rate() const { return std::min(25'000.0, rate_.allowed / 2); }

bool SamplePeriod::is_urgent() const {
  const double expected = rate_.wanted * static_cast<double>(window_.length_ns) / 1e9;
  return throttled_ || peak_rate_ > burst_rate() ||
         static_cast<double>(samples_ - window_.start_samples) > 3 * expected + 128;
}

void SamplePeriod::measure(uint64_t running_ns) {
  const double measured = each_second(value_ - window_.start_value, running_ns - window_.start_ns);
  // A lull is believed step by step, since the work may resume at any moment.
  const bool falls = measured < count_rate_ / 4 && fitting_period() > kShortestPeriod;
  count_rate_ = std::max(measured, count_rate_ / 4);
  const uint64_t longest_ns = falls ? kStepNs : os::kSecond;
  window_ = {std::min(2 * window_.length_ns, longest_ns), running_ns, value_, samples_};
  review_interval_ns_ = std::min(review_interval_ns_, window_.length_ns);
}

void SamplePeriod::hold_after_burst(uint64_t running_ns) {
  const double too_many = std::max(peak_rate_ / burst_rate(), throttled_ ? 4.0 : 1.0);
  least_period_ = 2 * too_many * static_cast<double>(period_);
  hold_ns_ = std::clamp(2 * hold_ns_, 64 * os::kMillisecond, 64 * os::kSecond);
  hold_until_ns_ = running_ns + hold_ns_;
  // The next measure of the rate comes when the period is free to follow it.
  window_ = {std::min(hold_ns_, os::kSecond), running_ns, value_, samples_};
  review_interval_ns_ = window_.length_ns;
}

double SamplePeriod::fitting_period() const {
  // Samples crowd into the ops that have most counts, which must stay below the kernel's limit too.
  const double wanted = std::min(rate_.wanted, rate_.allowed / 8);
  return std::clamp(std::max(count_rate_ / wanted, least_period_), kShortestPeriod, kLongestPeriod);
}

void SamplePeriod::draw() {
  aim_ = fitting_period();
  period_ = static_cast<uint64_t>(aim_ * std::uniform_real_distribution(0.8, 1.2)(random_));
  while (!is_prime(period_)) ++period_;
}

bool SamplePeriod::review(uint64_t value, uint64_t running_ns, SampleRate rate) {
  constexpr double kTolerance = 1.4;
  constexpr uint64_t kFewestSamples = 128;
  constexpr uint64_t kMostSamples = 4096;
  const bool burst = throttled_ || peak_rate_ > burst_rate();
  value_ = std::max(value_, value);
  review_interval_ns_ = std::min(2 * review_interval_ns_, os::kSecond);
  if (burst) {
    hold_after_burst(running_ns);
  } else if (is_urgent() || running_ns >= window_.start_ns + window_.length_ns) {
    measure(running_ns);
    if (running_ns >= hold_until_ns_) least_period_ = 0;
  }
  rate_ = rate;
  peak_rate_ = 0;
  throttled_ = false;

  const uint64_t taken = samples_ - samples_at_change_;
  const double ratio = fitting_period() / aim_;
  if (!burst && ratio > 1 / kTolerance &&
      taken < (ratio > kTolerance ? kFewestSamples : kMostSamples))
    return false;
  due_before_ = samples_due();
  value_at_change_ = value_;
  samples_at_change_ = samples_;
  batch_start_time_ = 0;
  draw();
  return true;
}

}  // namespace opstat::collectors
