// The stream of calls: what attribution makes, and aggregation consumes.
#pragma once

#include <vector>

#include "profile/names.h"

namespace opstat::profile {

// Counts from 1. 0 is outside any iteration.
using IterationId = uint64_t;

// Everything that a report may tell calls apart by, except their thread.
struct Site {
  OpId op = kOtherOp;
  LabelId shape = kNoLabel;
  LabelId phase = kNoLabel;
  PathId path = kRootPath;

  bool operator==(const Site&) const = default;
};

struct WorkerShare {
  uint32_t tid = 0;
  Counts counts;
  Counts waiting;                             // a part of that
  std::array<double, kMaxEvents> variance{};  // of the counts that are sampled
};

// How much of a stretch of a thread's time each event was on the PMU for.
struct Coverage {
  Coverage& operator+=(const Coverage& other) {
    ns += other.ns;
    if (other.gaps) missed_ns += other.missed_ns;
    gaps |= other.gaps;
    return *this;
  }
  uint64_t counted_ns(size_t event) const { return minus_or_zero(ns, missed_ns[event]); }

  uint64_t ns = 0;
  EventMask gaps = 0;  // the events that missed any
  Counts missed_ns;
};

struct Call {
  enum class Part : uint8_t {
    kWhole,
    kLateHelp,       // counts of a helper that outlasted the call; no call of its own
    kAboveLateHelp,  // the same counts, as nested in an op that enclosed the call
  };

  WorkerShare& share_of(uint32_t worker) {
    constexpr size_t kMostWorkers =
        1024;  // threads that come and go in one call then share an entry
    if (workers.size() >= kMostWorkers) worker = 0;
    for (auto share = workers.rbegin(); share != workers.rend(); ++share) {
      if (share->tid == worker) return *share;
    }
    return workers.emplace_back(WorkerShare{worker, {}, {}, {}});
  }

  Part part = Part::kWhole;
  Site site;
  uint32_t tid = 0;
  IterationId iteration = 0;
  uint64_t begin_ns = 0;
  uint64_t wall_ns = 0;
  uint64_t nested_wall_ns = 0;
  uint64_t recursed_wall_ns = 0;
  Counts self;
  Counts waiting;  // a part of `self`
  Counts nested;
  Counts recursed;                   // the part of `nested` that calls of the same op have reported
  std::vector<WorkerShare> workers;  // parts of `self`
  EventMask partial = 0;             // not counted throughout, and so too low
  EventMask sampled = 0;
  EventMask scaled = 0;   // made up for the time that they were not on the PMU
  EventMask skipped = 0;  // never on it: their counts are 0, and other calls stand in
  std::array<float, kMaxEvents> missed{};  // the share of its time, for those last two
};

// What a thread counted that went to no call.
struct Remainder {
  uint32_t tid = 0;
  IterationId iteration = 0;
  Counts outside_ops;
  Counts marker_overhead;  // a part of that
  Counts from_samples;     // another, to which the coverage does not apply
  Counts unattributed;
  Coverage coverage;  // of the time outside ops
};

struct Iteration {
  IterationId id = 0;
  bool first = false;      // of a model
  bool ends_load = false;  // all before it was loading
  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
  LabelId phase = kNoLabel;  // of its thread, when it began
};

// Markers that made no call.
struct Mishap {
  enum class Fate : uint8_t { kNone, kLost, kUnmatched, kIncomplete };
  enum class Misuse : uint8_t { kNone, kEndWithoutBegin, kNotNested, kOtherThread, kTooDeep };
  static constexpr OpId kIteration = ~0U;
  static constexpr OpId kHelp = ~1U;

  Fate fate = Fate::kNone;
  uint64_t count = 1;
  Misuse misuse = Misuse::kNone;
  OpId op = kOtherOp;  // or one of the two above
};

class CallSink {
 public:
  virtual ~CallSink() = default;

  virtual void on_call(const Call& call) = 0;
  virtual void on_remainder(const Remainder& remainder) = 0;
  virtual void on_iteration_begin(const Iteration& iteration) = 0;
  // `whole` is false if its end, or any of its markers, is missing.
  virtual void on_iteration_end(const Iteration& iteration, bool whole) = 0;
  virtual void on_mishap(const Mishap& mishap) = 0;
};

}  // namespace opstat::profile
