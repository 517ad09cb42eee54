// Turns one process's inputs into a stream of calls, and gives each count to one call, to
// outside_ops or to unattributed. Threads::destination_of is the rule.
//
// This class only passes each input to the parts that it concerns, in the right order: first the
// counts up to a marker are charged, and then the marker changes where the later ones go.
#pragma once

#include "profile/attribute/accounts.h"
#include "profile/attribute/late_threads.h"
#include "profile/attribute/plain_calls.h"
#include "profile/attribute/sample_charger.h"
#include "profile/attribute/switches.h"

namespace opstat::profile {

class Attributor {
 public:
  Attributor(EventLayout layout, bool follow_workers, Names& names, CallSink& sink)
      : context_{layout, follow_workers, names, sink} {}
  Attributor(const Attributor&) = delete;
  Attributor& operator=(const Attributor&) = delete;

  // Inputs come in time order. One that is late is a marker or switch at the current time, or an
  // unattributed fault.
  void consume(const Input& input, const Reading* reading);
  // As PlainCallReader::read.
  Run consume_plain_calls(Run run, uint64_t until) {
    return work_.empty() ? plain_calls_.read(run, until) : run;
  }

  // For the inputs from now on, whose readings are of new counters. An event keeps its index for as
  // long as it is counted; the `fresh` ones are new at theirs.
  void configure(const EventLayout& layout, bool follow_workers, EventMask fresh);
  void set_locator(CodeLocator* locator) { samples_.set_locator(locator); }

  // Says, ahead of its inputs, that a thread marks: what it does first is then no other's work.
  void expect_markers(uint32_t tid) { threads_.set_marks(threads_[tid]); }

  // Brings the CPU time up to `time`, and hands the sink all that is not in an open call.
  void settle(uint64_t time);

  // The process has ended: its open calls are incomplete.
  void finish();

  // All that has been counted is with the sink or in an open call.
  const Counts& counted() const { return ledger_.counted(); }
  Counts in_open_calls() const;
  Counts at_last_markers() const;  // the readings of the threads that live
  uint64_t open_calls() const;
  Sampling sampling() const { return samples_.sampling(); }
  uint32_t threads_at_once() const { return switches_.threads_at_once(); }
  bool saw_calls() const { return calls_.calls_begun() > 0; }

 private:
  void consume_observation(const Input& input, const Reading* reading);
  Thread& marking_thread(uint32_t tid);
  Thread& arrive_at_marker(const Input& marker, const Reading* reading);
  void apply(Thread& thread, const Input& marker);
  void apply_earlier(const Input& input);
  void observe(Thread& thread, const Input& input, const Reading* reading);

  void begin_inference(Thread& thread, const Input& marker);
  void end_inference(Thread& thread, uint64_t time, bool whole);
  void change_phase(Thread& thread, const Input& marker);
  void begin_gap(Thread& thread, uint64_t time);
  void start_anew(Thread& thread, uint64_t calls_still_to_end);
  void set_sampling(Thread& thread, EventMask events, EventMask estimated);
  void exec(Thread& thread);
  void end_thread(Thread& thread, const Reading* last_reading);

  Context context_;
  Threads threads_{context_};
  Losses losses_{context_, threads_};
  Inferences inferences_{context_, threads_};
  Switches switches_{context_, threads_, inferences_};
  Ledger ledger_{context_, threads_, losses_, inferences_};
  HeldSamples held_samples_{context_.sink};
  SampleCharger samples_{context_, threads_, losses_, inferences_, ledger_, held_samples_};
  Frames frames_{context_, losses_, ledger_};
  HelpMatcher help_{context_, threads_, inferences_, frames_};
  CallCutter cutter_{context_, threads_, losses_, inferences_, help_};
  StatedWork work_;
  CallMatcher calls_{context_, threads_, inferences_, ledger_, frames_, help_, cutter_, work_};
  PlainCallReader plain_calls_{context_, threads_, losses_, inferences_, ledger_, help_, calls_};
  LateThreads late_{context_, threads_, losses_, ledger_, calls_};
  Accounts accounts_{context_, threads_, ledger_};
  // A thread may be switched once more after its exit record, and then never be switched out.
  std::unordered_map<uint32_t, uint64_t> exit_times_;
};

}  // namespace opstat::profile
