#include "profile/aggregate/histogram.h"

#include <algorithm>
#include <bit>

namespace opstat::profile {
namespace {

constexpr uint64_t kPerOctave = 32;

uint64_t index_of(uint64_t value) {
  const auto shift = static_cast<uint64_t>(64 - std::countl_zero(value / (2 * kPerOctave)));
  return shift * kPerOctave + (value >> shift);
}

uint64_t middle_of(uint64_t index) {
  const uint64_t shift = index < 2 * kPerOctave ? 0 : index / kPerOctave - 1;
  return ((index - shift * kPerOctave) << shift) + (uint64_t{1} << shift) / 2;
}

}  // namespace

void Histogram::add_to_bucket(uint64_t index, uint64_t count) {
  auto at = std::partition_point(buckets_.begin(), buckets_.end(),
                                 [&](const Bucket& bucket) { return bucket.index < index; });
  if (at == buckets_.end() || at->index != index) at = buckets_.insert(at, {index & 0xfff, 0});
  at->count = (at->count + count) & ((uint64_t{1} << 52) - 1);
}

void Histogram::add(uint64_t value) {
  add_to_bucket(index_of(value), 1);
  ++count_;
  sum_ += value;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
}

void Histogram::merge(const Histogram& other) {
  for (const Bucket& bucket : other.buckets_) add_to_bucket(bucket.index, bucket.count);
  count_ += other.count_;
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

uint64_t Histogram::percentile(uint64_t percent) const {
  const uint64_t rank = (count_ * percent + 99) / 100;
  if (rank >= count_) return max_;
  uint64_t seen = 0;
  for (const Bucket& bucket : buckets_) {
    seen += bucket.count;
    if (seen >= rank) return std::clamp(middle_of(bucket.index), min_, max_);
  }
  return max_;
}

}  // namespace opstat::profile
