// The sum of some calls, as it is kept while they come.
//
// A row of a report has 15 numbers for each of 16 events, and nearly all of them stay 0. So a call
// adds only the numbers that it has, and a cell has room only for those that its table has seen.
#pragma once

#include "profile/aggregate/histogram.h"
#include "profile/aggregate/keyed_vector.h"
#include "profile/names.h"

namespace opstat::profile {

enum class Breakdown : uint8_t { kOp, kShape, kThread, kPhase, kPath };
inline constexpr std::array kAllBreakdowns{Breakdown::kOp, Breakdown::kShape, Breakdown::kThread,
                                           Breakdown::kPhase, Breakdown::kPath};

// One bit for each breakdown.
using BreakdownMask = uint32_t;
constexpr BreakdownMask bit(Breakdown by) { return 1U << static_cast<uint32_t>(by); }
inline constexpr BreakdownMask kEveryBreakdown = (1U << kAllBreakdowns.size()) - 1;

// Names one number of a row. row.h says what each means.
enum class Number : uint8_t {
  // Of one event. These are whole numbers,
  kSelf,
  kWorkers,
  kWaiting,
  kWorkersWaiting,
  kNested,
  kRecursed,
  kPartialCalls,
  kCallsWithAny,
  kStoodIn,
  // and these are the bits of doubles.
  kMissedCalls,
  kSquares,
  kVariance,
  kWorkersVariance,
  kExcessSum,
  kExcessSquares,
  // Of the row. They are filed under event 0.
  kNestedWall,
  kPiecesWall,
  kRecursedWall,
  kCpuWait,
  kSpin,
  kFlops,
  kWeightBytes,
  kKvCacheBytes,
  kActivationBytes,
  kOtherBytes,
  kCallsWithWork,
  kEstimatedCalls,
  kExcess,
};
inline constexpr size_t kNumbers = 28;

// A number together with its event.
struct NumberId {
  size_t index() const { return static_cast<size_t>(number) * kMaxEvents + event; }
  bool is_fraction() const {
    constexpr auto kBit = [](Number each) { return 1U << static_cast<unsigned>(each); };
    constexpr unsigned kFractions = kBit(Number::kMissedCalls) | kBit(Number::kSquares) |
                                    kBit(Number::kVariance) | kBit(Number::kWorkersVariance) |
                                    kBit(Number::kExcessSum) | kBit(Number::kExcessSquares);
    return (kBit(number) & kFractions) != 0;
  }

  Number number{};
  uint8_t event = 0;
};

// What a cell's calls have in common. Its sums go into a row of each breakdown that it `feeds`, and
// the parts of the key that none of those needs are 0.
struct CellKey {
  // In a thread's row: what it did in no known op.
  static constexpr OpId kNoOp = ~0U;
  // Among the `feeds`: the thread has not made these calls, but worked for them.
  static constexpr BreakdownMask kAsWorker = kEveryBreakdown + 1;

  CellKey only_for(BreakdownMask wanted) const {
    const BreakdownMask kept = feeds & (wanted | kAsWorker);
    const auto part = [&](Breakdown by, uint32_t value) { return kept & bit(by) ? value : 0; };
    return {op,
            part(Breakdown::kShape, shape),
            part(Breakdown::kPhase, phase),
            part(Breakdown::kPath, path),
            part(Breakdown::kThread, tid),
            kept};
  }
  uint64_t hash() const { return hash_of({op, shape, phase, path, tid, feeds}); }
  bool operator==(const CellKey&) const = default;

  OpId op = kOtherOp;
  LabelId shape = kNoLabel;
  LabelId phase = kNoLabel;
  PathId path = kRootPath;
  uint32_t tid = 0;
  BreakdownMask feeds = 0;
};

// Some of one op's shapes, by the numbers from 1 that OpShapes gives them.
class ShapeSet {
 public:
  void add(uint32_t shape) {
    if (!first_) first_ = shape;
    if (shape == first_) return;
    if (shape / 64 >= others_.size()) others_.resize(shape / 64 + 1);
    others_[shape / 64] |= uint64_t{1} << shape % 64;
  }
  void merge(const ShapeSet& other) {
    if (other.first_) add(other.first_);
    others_.resize(std::max(others_.size(), other.others_.size()));
    for (size_t word = 0; word < other.others_.size(); ++word) others_[word] |= other.others_[word];
  }
  // It may visit one of them twice.
  void for_each(const auto& visit) const {
    if (first_) visit(first_);
    for (size_t word = 0; word < others_.size(); ++word) {
      for (uint64_t bits = others_[word]; bits; bits &= bits - 1)
        visit(static_cast<uint32_t>(64 * word) + static_cast<uint32_t>(std::countr_zero(bits)));
    }
  }

 private:
  uint32_t first_ = 0;
  absl::InlinedVector<uint64_t, 2> others_;
};

// Most fit in their own memory. With many processes, each block elsewhere would cost a TLB miss.
struct Cell {
  CellKey key;
  EventMask sampled = 0;
  EventMask scaled = 0;
  absl::InlinedVector<uint64_t, 5> numbers{};  // by its table's columns
  QuickHistogram wall_ns{};                    // one entry a call
  ShapeSet shapes{};
};

}  // namespace opstat::profile
