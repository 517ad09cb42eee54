// The threads of one process as attribution sees them, and the rule that says where the counts of
// each thread go.
#pragma once

#include <unordered_map>

#include "profile/attribute/call_stack.h"
#include "profile/attribute/context.h"
#include "profile/attribute/meter.h"

namespace opstat::profile {

struct Thread {
  // Whether its hardware counts come from samples, and not from readings at its markers.
  bool is_sampled() const { return !marks || sampling; }

  uint32_t tid = 0;
  CallStack stack;
  LabelId phase = kNoLabel;
  std::vector<OpId> cut_short;  // by the end of a call around them; their own ends may follow
  uint32_t last_helped = 0;
  uint64_t open_span = 0;  // its serial

  std::optional<Inference> inference;  // the one that it has begun itself
  bool may_be_in_inference = false;    // whose begin was not seen
  bool inference_was_late = false;     // its first counts had gone elsewhere
  bool states_tokens = false;          // the program itself does, so an adapter's do not count
  bool begins_inferences = false;      // it has begun one since the load
  Inference::Part part;                // of its inference, since the last change of phase
  uint64_t part_begin_ns = 0;

  // For Switches.
  std::optional<uint64_t> preempted_since;
  InferenceId held_up = 0;  // by that
  uint64_t slice_begin_ns = 0;
  size_t team_at_slice_begin = 0;
  bool has_worked = false;  // for a call

  Meter meter;
  EventMask sampling = 0;   // the events that it samples, and does not read at its markers
  EventMask estimated = 0;  // those of them that it does not sample at every count

  // For LateThreads, and all but the first for Accounts too.
  bool is_late = false;       // there are no records of it yet
  bool was_measured = false;  // it has reported its usage since its last marker
  std::optional<Usage> usage;
  uint64_t usage_ns = 0;
  Usage recorded;  // since then
  // For Accounts, of a worker: with which of the process's totals its clock was last read.
  uint64_t listed_in = 0;
  uint64_t listed_cpu_ns = 0;

  Remainder remainder;
  bool has_remainder = false;
  uint64_t attach_ns = 0;  // that no remainder has had yet

  // Threads keeps lists and sums of these, so only it changes them.
  bool marks = false;
  bool idle = false;
  std::optional<uint64_t> running_since;
  bool maybe_running = false;
  bool listed_as_caller = false;
  bool listed_as_helper = false;
};

// Where the counts of a thread go at one moment.
struct Destination {
  enum class Kind : uint8_t { kCall, kOutsideOps, kUnattributed };

  Kind kind = Kind::kOutsideOps;
  Frame* frame = nullptr;     // of the call, or one in which it is not known what runs
  bool from_outside = false;  // the frame is another thread's
  bool waits = false;         // markers say that the thread only waits
};

class Threads {
 public:
  explicit Threads(const Context& context) : context_(context) {}

  // It adds the thread if it is new.
  Thread& operator[](uint32_t tid);
  Thread* find(uint32_t tid);
  void remove(Thread& thread);
  std::unordered_map<uint32_t, Thread>& all() { return threads_; }
  const std::unordered_map<uint32_t, Thread>& all() const { return threads_; }

  // The rule:
  //  1. A thread's count goes to the innermost call that is open on it, begun or helped there.
  //  2. A thread that never marks works for the one thread that has a call open, if there is one.
  //     Calls of an op whose pool is marked do not count here. An idle thread waits for the thread
  //     that it last helped.
  //  3. Where no call applies, the count is outside ops.
  //  4. Where it cannot be known which does, the count is unattributed.
  Destination destination_of(const Thread& thread) const;

  // Whether an adapter has ruled out that the thread is one of its runtime's.
  bool is_bystander(const Thread& thread) const {
    return !thread.marks && context_.names.has_marked_pools();
  }

  // To be called after a thread's stack has changed.
  void update_lists(Thread& thread);
  const std::vector<Thread*>& callers() const { return callers_; }  // with a call of their own open
  const std::vector<Thread*>& helpers() const { return helpers_; }  // with help open
  const std::vector<Thread*>& running() const { return running_; }  // on a CPU

  void set_marks(Thread& thread);
  size_t marking() const { return marking_; }
  void set_idle(Thread& thread, bool idle);
  void start_running(Thread& thread);
  void stop_running(Thread& thread);
  void stop_all_running();
  void set_maybe_running(Thread& thread);
  bool any_maybe_running() const { return maybe_running_ > 0; }
  // Whether one thread's marker may change where the CPU time of another goes.
  bool has_running_followers() const { return running_workers_ || idle_threads_; }
  bool has_idle_threads() const { return idle_threads_ > 0; }

 private:
  const Context& context_;
  std::unordered_map<uint32_t, Thread> threads_;
  Thread* latest_ = nullptr;
  std::vector<Thread*> callers_;
  std::vector<Thread*> helpers_;
  std::vector<Thread*> running_;
  size_t running_workers_ = 0;  // the running threads that never mark
  size_t marking_ = 0;
  size_t idle_threads_ = 0;
  size_t maybe_running_ = 0;
};

}  // namespace opstat::profile
