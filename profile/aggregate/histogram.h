#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace opstat::profile {

// Durations, in buckets a 32nd of their size wide: a percentile is off by 1.6% at most.
class Histogram {
 public:
  // Gathers values of about one size, where adding one takes no search.
  class Window {
   public:
    // False if it has no room for this one.
    bool add(uint64_t value) {
      const uint64_t index = index_of(value);
      if (count_ == 0)
        first_ = static_cast<uint16_t>(index - std::min<uint64_t>(index, counts_.size() / 3));
      const uint64_t offset = index - first_;
      if (offset >= counts_.size() || counts_[offset] == UINT8_MAX || value > UINT32_MAX)
        return false;
      ++counts_[offset];
      ++count_;
      sum_ += value;
      min_ = std::min(min_, static_cast<uint32_t>(value));
      max_ = std::max(max_, static_cast<uint32_t>(value));
      return true;
    }
    uint64_t count() const { return count_; }
    // Whether it is of little more use as it is.
    bool is_worn(uint64_t refused) const {
      return count_ < 4 || index_of(refused) - first_ < counts_.size();
    }

   private:
    friend Histogram;
    uint64_t sum_ = 0;
    uint32_t min_ = UINT32_MAX;
    uint32_t max_ = 0;
    uint16_t count_ = 0;
    uint16_t first_ = 0;
    std::array<uint8_t, 76> counts_{};
  };

  // The values from `from` up to, but without, `to`.
  struct Bin {
    uint64_t from;
    uint64_t to;
    uint64_t count;
  };

  void add(uint64_t value);
  void merge(const Window& window);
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

  // Replaces each of the numbers that make it up by visit(number).
  template <typename Visit>
  void visit_numbers(Visit& visit) {
    for (uint64_t* number : {&count_, &sum_, &min_, &max_}) *number = visit(*number);
    buckets_.resize(visit(buckets_.size()));
    uint64_t index = 0;
    for (Bucket& bucket : buckets_) {
      index += visit(bucket.index - index);
      bucket = {index & 0xfff, visit(bucket.count) & kMostInBucket};
    }
  }

 private:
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

  std::vector<Bucket> buckets_;  // only those in use, in order
  uint64_t count_ = 0;
  uint64_t sum_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
};

}  // namespace opstat::profile
