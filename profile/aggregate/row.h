// The sum of some calls, as a report needs it, and how cells are summed into such rows.
#pragma once

#include "profile/aggregate/tables.h"

namespace opstat::profile {

struct EventSums {
  uint64_t self = 0;
  uint64_t workers = 0;
  uint64_t waiting = 0;
  uint64_t workers_waiting = 0;
  uint64_t nested = 0;
  uint64_t recursed = 0;
  uint64_t partial_calls = 0;
  uint64_t calls_with_any = 0;  // in `self`
  // An event that was on the PMU for a part of a call has only that part of the call's estimate
  // in the sums above, so that a poor estimate weighs little. The rest of the call is here.
  double missed_calls = 0;
  double squares = 0;   // of each call's estimate of `self`, weighed in the same way
  double variance = 0;  // of `self`
  double workers_variance = 0;
  // The part of `self` that stands in for inferences whose ops were not marked.
  uint64_t stood_in = 0;
  // Of each call's `self`, weighed by its Row::excess.
  double excess_sum = 0;
  double excess_squares = 0;
};

struct Row {
  uint64_t all_wall_ns() const { return wall_ns.sum() + pieces_wall_ns; }

  Histogram wall_ns;            // one entry a call
  uint64_t pieces_wall_ns = 0;  // of calls that are counted in another stage or inference
  uint64_t nested_wall_ns = 0;
  uint64_t recursed_wall_ns = 0;
  uint64_t cpu_wait_ns = 0;
  uint64_t spin_ns = 0;  // in a thread's row, at most
  EventMask sampled = 0;
  EventMask scaled = 0;
  ShapeSet shapes;
  Work work;  // of the calls that have their own, or whose shapes have; with no type
  uint64_t calls_with_work = 0;
  uint64_t estimated_calls = 0;  // that were not marked, and that marked ones stand in for
  // A call that counts n times has n * n times the variance, which is n * (n - 1) more than that of
  // n calls. This is the sum of those numbers.
  uint64_t excess = 0;
  std::array<EventSums, kMaxEvents> sums;
};

struct RowKey {
  OpId op = kOtherOp;
  uint32_t label = 0;  // the shape, thread, phase or path

  auto operator<=>(const RowKey&) const = default;
};

// With kSums, a row has no shapes, and its wall times have no percentiles.
enum class RowDetail : uint8_t { kSums, kAll };

// Visits the rows of one breakdown over all the tables, in the order of their keys.
void for_each_row(std::span<const Tables* const> all, Breakdown by,
                  const std::function<void(RowKey, const Row&)>& visit,
                  RowDetail detail = RowDetail::kAll);

}  // namespace opstat::profile
