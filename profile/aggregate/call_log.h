// Calls that wait to be summed, each as only the numbers that it has.
//
// An inference's calls are kept aside until it ends, and several tables may get them. The log does
// the work that depends on the kind of call once, so that a table only adds numbers to cells.
#pragma once

#include "profile/aggregate/cell.h"
#include "profile/aggregate/op_shapes.h"
#include "profile/append_buffer.h"
#include "profile/call.h"

namespace opstat::profile {

// The sum of remainders.
struct RemainderSum {
  template <typename Part>
  void add(const Part& part) {
    outside_ops += part.outside_ops;
    marker_overhead += part.marker_overhead;
    from_samples += part.from_samples;
    unattributed += part.unattributed;
    coverage += part.coverage;
    cost += part.cost;
    for (size_t event = 0; event < kMaxEvents; ++event) variance[event] += part.variance[event];
  }

  Counts outside_ops;
  Counts marker_overhead;
  Counts from_samples;
  Counts unattributed;
  Coverage coverage;
  std::array<double, kMaxEvents> variance{};
  Cost cost;
};

class CallLog {
 public:
  struct Entry {
    CellKey key;
    uint64_t wall_ns = 0;
    EventMask sampled = 0;
    EventMask scaled = 0;
    uint32_t shape = 0;  // its number among the op's, if it is a call and has one
    uint16_t terms = 0;
    bool is_call = false;
  };
  struct Term {
    uint64_t value = 0;
    NumberId id;
  };

  void add(const Call& call, size_t events, OpShapes& shapes);
  void add(const PlainCalls& calls, OpShapes& shapes);
  // Among the rows by thread, it is that of `tid`.
  void add(const Remainder& remainder, uint32_t tid, size_t events);
  void add(const Sample& sample) { samples_.push_back(sample); }
  void append(const CallLog& later);
  // It keeps its memory.
  void clear();

  size_t size() const { return entries().size() + samples_.size(); }
  std::span<const Entry> entries() const { return entries_.all(); }
  // Those of each entry in turn.
  std::span<const Term> terms() const { return terms_.all(); }
  const std::vector<Sample>& samples() const { return samples_; }
  const std::optional<RemainderSum>& rest() const { return rest_; }

 private:
  class Writer;

  AppendBuffer<Entry> entries_;
  AppendBuffer<Term> terms_;
  std::vector<Sample> samples_;
  std::optional<RemainderSum> rest_;
};

}  // namespace opstat::profile
