// The stream of calls: what attribution makes, and aggregation consumes.
#pragma once

#include <span>
#include <vector>

#include "profile/names.h"

namespace opstat::profile {

// Counts from 1. 0 is outside any inference.
using InferenceId = uint64_t;
// Of the piece of a call that lies between two inferences.
inline constexpr InferenceId kBetweenInferences = UINT64_MAX;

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
  Counts waiting;                            // a part of that
  std::array<float, kMaxEvents> variance{};  // of the counts that are sampled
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
  // Captures hold these numbers.
  enum class Part : uint8_t {
    kWhole = 0,
    kLateHelp = 1,       // counts of a helper that outlasted the call; no call of its own
    kAboveLateHelp = 2,  // the same counts, as nested in an op that enclosed the call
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

  void forget(size_t event) {
    self[event] = waiting[event] = nested[event] = recursed[event] = 0;
    variance[event] = 0;
    for (WorkerShare& share : workers) share.counts[event] = share.waiting[event] = 0;
  }

  Part part = Part::kWhole;
  Site site;
  uint32_t tid = 0;
  InferenceId inference = 0;
  uint64_t begin_ns = 0;
  uint64_t wall_ns = 0;
  uint64_t nested_wall_ns = 0;
  uint64_t recursed_wall_ns = 0;
  uint64_t cpu_wait_ns = 0;  // of its own wall time, that for which its thread had been preempted
  Counts self;
  Counts waiting;        // a part of `self`
  uint64_t spin_ns = 0;  // of its waiting CPU time, what is known only from samples
  Counts nested;
  Counts recursed;                   // the part of `nested` that calls of the same op have reported
  std::vector<WorkerShare> workers;  // parts of `self`
  EventMask partial = 0;             // not counted throughout, and so too low
  EventMask sampled = 0;
  EventMask scaled = 0;   // made up for the time that they were not on the PMU
  EventMask skipped = 0;  // never on it: their counts are 0, and other calls stand in
  std::array<float, kMaxEvents> missed{};    // the share of its time, for those last two
  std::array<float, kMaxEvents> variance{};  // of `self`, where that is sampled
  std::optional<Work> work;                  // if the program has stated it for this call
  // It was open at the boundary of an inference, so the stages get its pieces in its place.
  bool was_cut = false;
};

// A call that nothing interrupted, and that is not inside one of the same op. It has counted only
// CPU time, and what its own thread read at its markers.
struct PlainCall {
  uint64_t own_wall_ns() const { return minus_or_zero(wall_ns, nested_wall_ns); }

  OpId op = kOtherOp;
  LabelId shape = kNoLabel;
  PathId path = kRootPath;
  uint64_t begin_ns = 0;
  uint64_t wall_ns = 0;
  uint64_t nested_wall_ns = 0;
  uint64_t self_cpu_ns = 0;  // these two are its own thread's
  uint64_t nested_cpu_ns = 0;
};

// Some in a row on one thread, in the order of their ends.
struct PlainCalls {
  struct Context {
    uint32_t tid = 0;
    LabelId phase = kNoLabel;
    EventMask partial = 0;
    EventMask sampled = 0;
    std::optional<size_t> cpu_time;  // its event
    EventMask read = 0;
  };
  struct Counted {
    uint64_t self = 0;
    uint64_t nested = 0;
  };

  // With the workers'.
  uint64_t self_cpu_ns(const PlainCall& call) const {
    return call.self_cpu_ns + workers.size() * call.own_wall_ns();
  }
  uint64_t nested_cpu_ns(const PlainCall& call) const {
    return call.nested_cpu_ns + workers.size() * call.nested_wall_ns;
  }

  Context context;
  InferenceId inference = 0;
  std::span<const PlainCall> calls;
  std::span<const Counted> counted{};   // for each call, one for each event that is read
  std::span<const uint32_t> workers{};  // the threads without markers that ran all the while
};

// Where a sample fell. Its amount is in a call or a remainder too.
struct Sample {
  static constexpr PathId kUnattributed = ~0U;

  PathId path = kRootPath;  // which is outside ops
  CodeId code = kOtherCode;
  uint32_t event = 0;
  InferenceId inference = 0;
  uint64_t amount = 0;
};

// What being counted has cost the program, beyond its markers.
struct Cost {
  static void each(auto& cost, const auto& visit) {
    for (const auto part : {&Cost::hook_ns, &Cost::hook_around_ns, &Cost::attach_ns,
                            &Cost::fault_records, &Cost::samples, &Cost::switches})
      visit(cost.*part, part);
  }
  Cost& operator+=(const Cost& other) {
    each(*this, [&](uint64_t& sum, auto part) { sum += other.*part; });
    return *this;
  }
  bool operator==(const Cost&) const = default;

  // As opstat_cost_kind has them.
  uint64_t hook_ns = 0;
  uint64_t hook_around_ns = 0;
  uint64_t attach_ns = 0;
  // How many the kernel has recorded.
  uint64_t fault_records = 0;
  uint64_t samples = 0;
  uint64_t switches = 0;
};

// What a thread counted that went to no call.
struct Remainder {
  uint32_t tid = 0;
  InferenceId inference = 0;
  Counts outside_ops;
  Counts marker_overhead;  // a part of that
  Counts from_samples;     // another, to which the coverage does not apply
  Counts unattributed;
  Coverage coverage;                         // of the time outside ops
  std::array<float, kMaxEvents> variance{};  // of the samples outside ops
  Cost cost;
};

// How a process has been sampled so far.
struct Sampling {
  Counts size;       // what a sample stands for, by event; 0 if it has not been sampled
  Counts left_over;  // what the counters have seen since their last samples
  EventMask located_exactly = 0;  // each count of these has its place in the code
  std::optional<size_t> cpu_time;
  uint64_t spin_ns = 0;  // what a timer's sample stands for, if any was taken for waiting
};

struct Inference {
  static constexpr size_t kMostPhases = 16;  // the further ones share kOtherLabel

  // All of its time in one phase.
  struct Part {
    LabelId phase = kNoLabel;
    uint64_t wall_ns = 0;
    uint64_t tokens = 0;
  };

  uint64_t wall_ns() const { return minus_or_zero(end_ns, begin_ns); }
  Part longest_part() const {
    return parts.empty() ? Part{phase, wall_ns(), tokens}
                         : std::ranges::max(parts, {}, &Part::wall_ns);
  }

  InferenceId id = 0;
  bool first = false;      // of a model
  bool ends_load = false;  // all before it was loading
  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
  LabelId phase = kNoLabel;  // of its thread, when it began
  Series series{};

  // These are known only at its end.
  std::string request{};
  uint64_t tokens = 0;
  uint64_t cpu_wait_ns = 0;   // in which a thread that worked for it had been preempted
  std::vector<Part> parts{};  // none if its phase never changed
};

// Markers that made no call. Captures hold the enums' numbers, and reports those of Misuse.
struct MarkerError {
  enum class Outcome : uint8_t { kNone = 0, kLost = 1, kUnmatched = 2, kIncomplete = 3 };
  enum class Misuse : uint8_t {
    kNone = 0,
    kEndWithoutBegin = 1,
    kNotNested = 2,
    kOtherThread = 3,
    kTooDeep = 4
  };
  static constexpr OpId kInference = ~0U;
  static constexpr OpId kHelp = ~1U;

  Outcome outcome = Outcome::kNone;
  uint64_t count = 1;
  Misuse misuse = Misuse::kNone;
  OpId op = kOtherOp;  // or one of the two above
};

class CallSink {
 public:
  virtual ~CallSink() = default;

  virtual void on_call(const Call& call) = 0;
  // What a call that is cut has counted in one inference. The first such piece is a kWhole, so that
  // the call is counted once. A piece of no inference is all that the call has counted in the load.
  virtual void on_piece(const Call& /*piece*/) {}
  // Unless a sink has a quicker way, it gets each of them as any other call.
  virtual void on_plain_calls(const PlainCalls& calls);
  virtual void on_remainder(const Remainder& remainder) = 0;
  virtual void on_sample(const Sample& sample) = 0;
  virtual void on_inference_begin(const Inference& inference) = 0;
  // What comes of the inference from here on is of another phase.
  virtual void on_phase(InferenceId /*inference*/, LabelId /*phase*/) {}
  // `whole` is false if its end, or any of its markers, is missing.
  virtual void on_inference_end(const Inference& inference, bool whole) = 0;
  virtual void on_marker_error(const MarkerError& error) = 0;
  // All that ended before this time has come.
  virtual void on_settled(uint64_t /*time*/) {}
};

}  // namespace opstat::profile
