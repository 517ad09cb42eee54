#pragma once

#include <cstdint>
#include <vector>

namespace opstat::profile {

// Durations, in buckets a 32nd of their size wide: a percentile is off by 1.6% at most.
class Histogram {
 public:
  void add(uint64_t value);
  void merge(const Histogram& other);

  uint64_t count() const { return count_; }
  uint64_t sum() const { return sum_; }
  uint64_t min() const { return count_ ? min_ : 0; }
  uint64_t max() const { return max_; }
  // The least value that so many percent of all do not exceed.
  uint64_t percentile(uint64_t percent) const;

 private:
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
