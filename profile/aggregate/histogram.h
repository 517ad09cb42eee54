#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace opstat::profile {

// Durations, in buckets a 32nd of their size wide: a percentile is off by 1.6% at most.
class Histogram {
 public:
  // The values from `from` up to, but without, `to`.
  struct Bin {
    uint64_t from;
    uint64_t to;
    uint64_t count;
  };

  void add(uint64_t value);
  void merge(const Histogram& other);

  uint64_t count() const { return count_; }
  uint64_t sum() const { return sum_; }
  uint64_t min() const { return count_ ? min_ : 0; }
  uint64_t max() const { return max_; }
  // The least value that so many percent of all do not exceed.
  uint64_t percentile(uint64_t percent) const;
  uint64_t count_up_to(uint64_t value) const;
  // At most so many, end to end and of about one width on a log scale. Empty neighbours are one.
  std::vector<Bin> bins(uint64_t most) const;

 private:
  friend class QuickHistogram;
  static constexpr uint64_t kPerOctave = 32;
  static constexpr uint64_t kMostInBucket = (uint64_t{1} << 52) - 1;

  static uint64_t index_of(uint64_t value) {
    const auto shift = static_cast<uint64_t>(64 - std::countl_zero(value / (2 * kPerOctave)));
    return shift * kPerOctave + (value >> shift);
  }
  static uint64_t start_of(uint64_t index);
  static uint64_t middle_of(uint64_t index);

  struct Bucket {
    uint64_t index : 12;
    uint64_t count : 52;
  };
  void add_to_bucket(uint64_t index, uint64_t count);
  void merge_sums(const Histogram& other);
  void add_to_sums(uint64_t value) {
    ++count_;
    sum_ += value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
  }

  uint64_t count_ = 0;
  uint64_t sum_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  std::vector<Bucket> buckets_;  // only those in use, in order
};

// A histogram that is only added to. The buckets that most values fall into are an array of bytes,
// so that adding takes no search. Outliers, and what a byte carries over, go to the ordinary kind.
class QuickHistogram {
 public:
  void add(uint64_t value) {
    const uint64_t index = Histogram::index_of(value);
    rest_.add_to_sums(value);
    const uint64_t offset = index - first_;
    if (offset >= common_.size()) return add_outlier(index);
    if (++common_[offset] == 0) rest_.add_to_bucket(index, 256);
  }
  void add(uint64_t value, uint64_t times);
  void merge(const QuickHistogram& other) { other.add_to(rest_); }
  void add_to(Histogram& sum) const;
  // Only the count, the sum and the extremes.
  void add_sums_to(Histogram& sum) const { sum.merge_sums(rest_); }

 private:
  void add_outlier(uint64_t index);

  using Counts = absl::InlinedVector<uint8_t, 56>;
  Counts common_;
  uint32_t first_ = 0;         // the index of the first of them
  uint32_t last_outlier_ = 0;  // how many values there had been by then
  Histogram rest_;             // with the count, the sum and the extremes of all
};

}  // namespace opstat::profile
