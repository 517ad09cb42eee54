#include "profile/aggregate/histogram.h"

#include <utility>

namespace opstat::profile {

uint64_t Histogram::start_of(uint64_t index) {
  if (index > index_of(UINT64_MAX)) return UINT64_MAX;
  const uint64_t shift = index < 2 * kPerOctave ? 0 : index / kPerOctave - 1;
  return (index - shift * kPerOctave) << shift;
}

uint64_t Histogram::middle_of(uint64_t index) {
  return start_of(index) + (start_of(index + 1) - start_of(index)) / 2;
}

void Histogram::add_to_bucket(uint64_t index, uint64_t count) {
  // Where no bucket is missing between the middle one and this, it takes no search.
  const size_t middle = buckets_.size() / 2;
  const size_t guess = buckets_.empty() ? 0 : middle + index - buckets_[middle].index;
  auto at = guess < buckets_.size() && buckets_[guess].index == index
                ? buckets_.begin() + static_cast<ptrdiff_t>(guess)
                : std::partition_point(buckets_.begin(), buckets_.end(),
                                       [&](const Bucket& bucket) { return bucket.index < index; });
  if (at == buckets_.end() || at->index != index) at = buckets_.insert(at, {index & 0xfff, 0});
  at->count = (at->count + count) & kMostInBucket;
}

void Histogram::add(uint64_t value) {
  add_to_bucket(index_of(value), 1);
  add_to_sums(value);
}

void Histogram::merge(const Histogram& other) {
  for (const Bucket& bucket : other.buckets_) add_to_bucket(bucket.index, bucket.count);
  merge_sums(other);
}

void Histogram::merge_sums(const Histogram& other) {
  count_ += other.count_;
  sum_ += other.sum_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

uint64_t Histogram::count_up_to(uint64_t value) const {
  uint64_t seen = 0;
  for (const Bucket& bucket : buckets_) {
    if (middle_of(bucket.index) <= value) seen += bucket.count;
  }
  return seen;
}

std::vector<Histogram::Bin> Histogram::bins(uint64_t most) const {
  std::vector<Bin> bins;
  if (buckets_.empty()) return bins;
  const uint64_t first = buckets_.front().index;
  const uint64_t step = (buckets_.back().index - first) / most + 1;
  for (const Bucket& bucket : buckets_) {
    const uint64_t index = bucket.index - (bucket.index - first) % step;
    const uint64_t from = start_of(index);
    if (!bins.empty() && bins.back().to < from) bins.push_back({bins.back().to, from, 0});
    if (bins.empty() || bins.back().from != from) bins.push_back({from, start_of(index + step), 0});
    bins.back().count += bucket.count;
  }
  return bins;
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

// The array grows towards outliers that come often, but not across a gap to a second mode.
void QuickHistogram::add_outlier(uint64_t index) {
  constexpr uint64_t kMargin = 12;
  constexpr uint64_t kReach = 2 * Histogram::kPerOctave;
  const auto count = static_cast<uint32_t>(rest_.count_);
  const bool come_often = count - std::exchange(last_outlier_, count) <= 16;
  const uint64_t from = index - std::min(index, kMargin);
  const bool is_far = index + kReach < first_ || index > first_ + common_.size() + kReach;
  // The array may have begun at an outlier itself, as an op's first call often is.
  if (is_far && come_often && count < 64) {
    for (size_t offset = 0; offset < common_.size(); ++offset) {
      if (common_[offset]) rest_.add_to_bucket(first_ + offset, common_[offset]);
    }
    common_.clear();
  }
  if (common_.empty()) first_ = static_cast<uint32_t>(from);
  if (!common_.empty() && (is_far || !come_often)) return rest_.add_to_bucket(index, 1);
  const uint64_t end = first_ + common_.size();
  const uint64_t first = std::min<uint64_t>(first_, from);
  Counts wider(std::max(end, index + kMargin) - first);
  std::ranges::copy(common_, wider.begin() + static_cast<ptrdiff_t>(first_ - first));
  common_ = std::move(wider);
  first_ = static_cast<uint32_t>(first);
  ++common_[index - first_];
}

void QuickHistogram::add(uint64_t value, uint64_t times) {
  rest_.add_to_bucket(Histogram::index_of(value), times);
  rest_.add_to_sums(value);
  rest_.count_ += times - 1;
  rest_.sum_ += (times - 1) * value;
}

void QuickHistogram::add_to(Histogram& sum) const {
  for (size_t offset = 0; offset < common_.size(); ++offset) {
    if (common_[offset]) sum.add_to_bucket(first_ + offset, common_[offset]);
  }
  sum.merge(rest_);
}

}  // namespace opstat::profile
