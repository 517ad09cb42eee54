// The rule: gives each count to one call, to outside_ops or to unattributed.
//
//  1. A thread's count goes to the innermost call that is open on it, begun or helped there.
//  2. A thread that never marks works for the one thread that has a call open, if there is one.
//     An idle one waits for the thread that it last helped.
//  3. Where no call applies, the count is outside_ops.
//  4. Where it cannot be known which does, the count is unattributed.
//
// counting.cpp has the rule and the sources of counts; nesting.cpp matches markers into calls;
// helping.cpp brings helpers' counts to them; sampling.cpp weighs and locates samples; and
// plain_calls.cpp is a fast way for the simplest calls.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "profile/attribute/call_stack.h"
#include "profile/attribute/meter.h"
#include "profile/call.h"

namespace opstat::profile {

class Attributor {
 public:
  // `follow_workers` is rule 2.
  Attributor(EventLayout layout, bool follow_workers, Names& names, CallSink& sink);

  // Inputs come in time order. One that is late is a marker or switch at the current time, or an
  // unattributed fault.
  void consume(const Input& input, const Reading* reading);

  // Takes whole calls off the front of one thread's inputs, up to `until`, where that is quicker.
  // No other input may be due before then. Returns how many inputs it took.
  size_t consume_plain_calls(std::span<const Input> inputs, uint64_t until);

  // For the inputs from now on, whose readings are of new counters. An event keeps its place for as
  // long as it is counted; the `fresh` ones are new in theirs.
  void configure(const EventLayout& layout, bool follow_workers, EventMask fresh);
  void set_locator(CodeLocator* locator) { locator_ = locator; }

  // Says, ahead of its inputs, that a thread marks: what it does first is then no other's work.
  void expect_markers(uint32_t tid) { set_marks(thread(tid)); }

  // Brings the CPU time up to `time`, and hands the sink all that is not in an open call.
  void settle(uint64_t time);

  // The process has ended: its open calls are incomplete.
  void finish();

  // All that has been counted is with the sink or in an open call.
  const Counts& counted() const { return counted_; }
  Counts in_open_calls() const;
  Counts at_last_markers() const;  // the readings of the threads that live
  uint64_t open_calls() const;
  Sampling sampling() const;
  bool saw_calls() const { return next_serial_ > 1; }

 private:
  struct Thread {
    uint32_t tid = 0;
    bool marks = false;
    CallStack stack;
    LabelId phase = kNoLabel;
    std::vector<OpId> cut_short;  // by the end of a call around them; their own ends may follow
    uint32_t last_helped = 0;
    bool idle = false;
    uint64_t open_span = 0;  // its serial

    std::optional<Iteration> iteration;
    bool may_be_in_iteration = false;  // whose begin was not seen
    bool iteration_was_late = false;   // its first counts had gone elsewhere

    std::optional<uint64_t> running_since;
    bool maybe_running = false;
    Meter meter;
    EventMask sampling = 0;   // and does not read at its markers
    EventMask estimated = 0;  // those of them that it does not sample at every count

    Remainder remainder;
    bool has_remainder = false;
    bool listed_as_caller = false;
  };

  // counting.cpp
  Thread& thread(uint32_t tid);
  void set_marks(Thread& thread);
  void set_idle(Thread& thread, bool idle);
  void consume_record(const Input& input, const Reading* reading);
  Frame* innermost_for(const Thread& thread) const;
  bool may_work_for_any(const Thread& thread) const;
  bool has_running_followers() const { return running_workers_ || idle_threads_; }
  void charge(Thread& thread, size_t event, uint64_t amount, bool spins = false);
  void charge_unattributed(Thread& thread, size_t event, uint64_t amount);
  Remainder& remainder_of(Thread& thread);
  void flush_remainders();
  void charge_overhead(Thread& thread, size_t event, uint64_t amount);
  void charge_reading(Thread& thread, const Input& input, const Reading* reading);
  void charge_cpu_time(Thread& thread, uint64_t overhead_ns = 0);
  void charge_running_threads();
  void start_running(Thread& thread);
  void stop_running(Thread& thread);
  void stop_all_running();
  void end_thread(Thread& thread, const Reading* last_reading);
  void consume_loss(const Input& input);
  EventMask uncertain_events() const;

  // sampling.cpp
  void note_sampling(const Thread& thread, Frame& frame) const;
  bool locate(const Thread& thread, const Input& input, size_t event);
  void charge_sample(Thread& thread, const Input& input, size_t event);
  void note_timer(Thread& thread, const Input& input);
  void set_sampling(Thread& thread, EventMask events, EventMask estimated);
  void set_thinning(bool thins);
  void consume_sample_loss(const Input& input);
  void charge_unsampled(Thread& thread, const Reading& left_over);

  // plain_calls.cpp
  bool runs_plainly(const Thread& thread) const;

  // nesting.cpp
  void consume_marker(const Input& input, const Reading* reading);
  void apply_marker(Thread& marking, const Input& input);
  Frame& push(Thread& thread, Frame::Kind kind, uint64_t time);
  void push_nameless(Thread& thread, Frame::Kind kind, uint64_t repeats, uint64_t time);
  void begin_call(Thread& thread, const Input& input);
  void end_call(Thread& thread, const Input& input);
  void end_stray(Thread& thread, OpId op);
  void end_call_as(Thread& thread, const Input& input);
  void report_call(Thread& thread, size_t index, uint64_t time);
  void apply_earlier(Thread& thread, const Input& input);
  void begin_span(Thread& thread, const Input& input);
  void end_span(Thread& thread, uint64_t time);
  Frame& close(Thread& thread, size_t index, uint64_t time, bool scale = true);
  void give_up(Thread& thread, size_t index, uint64_t time);
  void give_up_one(Thread& thread, uint64_t time);
  void cut_short_above(Thread& thread, size_t index, uint64_t time);
  void give_up_all(Thread& thread, uint64_t still_to_end);
  void resume(Thread& thread, const Input& input);
  void begin_iteration(Thread& thread, const Input& input);
  void end_iteration(Thread& thread, uint64_t time, bool whole);
  IterationId iteration_for(const Thread& thread) const;
  void update_callers(Thread& thread);

  // helping.cpp
  void issue_ticket(Thread& thread, uint32_t ticket);
  std::optional<CallRef> redeem(uint32_t ticket) const;
  std::optional<CallRef> latest_call(const Thread& helper, const Site& site) const;
  void begin_help(Thread& thread, const Input& input);
  void begin_help_by_op(Thread& thread, const Input& input);
  void end_help(Thread& thread, uint64_t time);
  Frame* open_call(const Frame& help) const;
  void deliver_help(const Thread& helper, Frame& help);
  void deliver_late_help(Call& late);

  EventLayout layout_;
  bool follow_workers_ = true;
  Names& names_;
  CallSink& sink_;
  EventMask record_events_ = 0;
  EventMask thinned_ = 0;  // faults, while a record stands for several
  CodeLocator* locator_ = nullptr;
  std::array<std::pair<double, double>, kMaxEvents>
      sample_sums_{};  // of amounts, and of their squares
  Counts left_over_;   // by the counters that are closed
  uint64_t spin_ns_ = 0;
  std::vector<PlainCall> plain_calls_;

  uint64_t now_ = 0;
  Counts counted_;
  std::unordered_map<uint32_t, Thread> threads_;
  Thread* last_thread_ = nullptr;
  // A thread may be switched once more after its exit record, and then never be switched out.
  std::unordered_map<uint32_t, uint64_t> exit_times_;
  std::vector<Thread*> callers_;  // those with a call of their own open
  std::vector<Thread*> running_;  // those on a CPU
  size_t running_workers_ = 0;    // how many of these never mark
  size_t idle_threads_ = 0;
  std::vector<Thread*> with_remainder_;

  struct Losses {
    uint32_t count = 0;
    uint32_t open = 0;
  };
  Losses record_losses_;
  std::array<uint32_t, kMaxEvents> open_sample_losses_{};
  EventMask losing_samples_ = 0;  // the events that have any
  size_t maybe_running_ = 0;

  uint64_t next_serial_ = 1;
  std::vector<std::pair<uint32_t, CallRef>> tickets_;  // the latest, by ticket modulo the size
  std::array<CallRef, 64> ended_;                      // the latest, for help by op
  size_t ended_count_ = 0;
  uint32_t loads_ended_ = 0;  // since the last exec: one bit for each kind of iteration that can
  IterationId next_iteration_ = 1;
  std::vector<IterationId> open_iterations_;
};

}  // namespace opstat::profile
