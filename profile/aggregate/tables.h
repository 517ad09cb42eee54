// Sums of calls: by op, and by op and shape, thread, phase or path.
#pragma once

#include <array>
#include <map>
#include <unordered_map>
#include <vector>

#include "profile/aggregate/histogram.h"
#include "profile/call.h"
#include "profile/shape_range.h"

namespace opstat::profile {

struct Tally {
  uint64_t self = 0;
  uint64_t workers = 0;
  uint64_t waiting = 0;
  uint64_t workers_waiting = 0;
  uint64_t nested = 0;
  uint64_t recursed = 0;
  uint64_t partial_calls = 0;
  // An event that was on the PMU for a part of a call has only that part of the call's estimate
  // in the sums above, so that a poor estimate weighs little. The rest of the call is here.
  double missed_calls = 0;
  double variance = 0;  // of `self`
};

struct Row {
  void merge(const Row& other);

  Histogram wall_ns;  // one entry a call
  uint64_t nested_wall_ns = 0;
  uint64_t recursed_wall_ns = 0;
  EventMask sampled = 0;
  EventMask scaled = 0;
  ShapeRange shapes;
  Work work;  // of the calls whose shapes have their own
  uint64_t calls_with_work = 0;
  std::vector<Tally> tallies;  // by event
};

// The sum of remainders.
struct Rest {
  template <typename Part>
  void add(const Part& part) {
    outside_ops += part.outside_ops;
    marker_overhead += part.marker_overhead;
    from_samples += part.from_samples;
    unattributed += part.unattributed;
    coverage += part.coverage;
  }

  Counts outside_ops;
  Counts marker_overhead;
  Counts from_samples;
  Counts unattributed;
  Coverage coverage;
};

enum class Breakdown : uint8_t { kOp, kShape, kThread, kPhase, kPath };
inline constexpr size_t kBreakdowns = 5;

struct RowKey {
  // In a thread's row: what it did in no known op.
  static constexpr OpId kNoOp = ~0U;

  OpId op = kOtherOp;
  uint32_t label = 0;  // the shape, thread, phase or path

  auto operator<=>(const RowKey&) const = default;
};

// Calls that are summed by all their keys at once, so that each costs one look-up, not five. The
// cross product has no bound, so a batch is emptied into Tables when it is full.
class Batch {
 public:
  void add(const Call& call, size_t events);
  void add(const Remainder& remainder, size_t events);
  bool full() const { return cells_.size() >= kMostCells; }

 private:
  friend class Tables;
  static constexpr size_t kMostCells = 16'384;

  enum class Part : uint8_t { kCaller, kAboveHelp, kThreadOnly };
  struct Key {
    Site site;
    uint32_t tid = 0;
    Part part = Part::kCaller;

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const noexcept;
  };
  Row& cell(const Key& key, size_t events);

  std::unordered_map<Key, Row, Hash> cells_;
  Rest rest_;
};

class Tables {
 public:
  // For each breakdown but the one by op. Later keys go to their op's "(other)" row.
  static constexpr size_t kMostRows = 32'768;

  // Leaves the batch empty.
  void absorb(Batch& batch, const Names& names);
  void merge(const Tables& other);

  const std::map<RowKey, Row>& rows(Breakdown by) const { return rows_[static_cast<size_t>(by)]; }
  const Rest& rest() const { return rest_; }

 private:
  Row& row(Breakdown by, RowKey key);

  std::array<std::map<RowKey, Row>, kBreakdowns> rows_;
  Rest rest_;
};

}  // namespace opstat::profile
