// The sum of some calls.
#pragma once

#include <string>
#include <vector>

#include "profile/aggregate/histogram.h"
#include "profile/aggregate/shape_range.h"
#include "profile/names.h"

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
};

struct Row {
  void merge(const Row& other);
  uint64_t all_wall_ns() const { return wall_ns.sum() + pieces_wall_ns; }

  Histogram wall_ns;            // one entry a call
  uint64_t pieces_wall_ns = 0;  // of calls that are counted in another stage or inference
  uint64_t nested_wall_ns = 0;
  uint64_t recursed_wall_ns = 0;
  uint64_t spin_ns = 0;  // in a thread's row, at most
  EventMask sampled = 0;
  EventMask scaled = 0;
  ShapeRange shapes;
  Work work;  // of the calls that have their own, or whose shapes have
  uint64_t calls_with_work = 0;
  std::vector<EventSums> sums;  // by event
};

// A row at rest, in a fifth of the memory: most of its numbers are 0 or small.
class PackedRow {
 public:
  void merge(const Row& added);
  void merge(const PackedRow& added);
  Row unpack() const;

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace opstat::profile
