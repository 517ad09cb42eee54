// The groups of all the threads of one process, and which of them are sampled.
//
// A thread without markers is always sampled, and one with markers in sampled mode. But a sample
// comes only after a whole period, so a thread that lives for one short request would have none.
// Once a few such threads have ended, a new one that asks for a ring therefore reads its counters
// at its markers even in sampled mode, until it has run for long enough to be sampled fairly.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "collectors/perf/sampler.h"
#include "daemon/counters/pace.h"
#include "daemon/counters/plan.h"
#include "daemon/loop/event_loop.h"

namespace opstat::daemon {

class CounterSet {
 public:
  // Over the threads that have ended too.
  struct Sum {
    // The events of which the PMU has delivered under half of the samples.
    profile::EventMask badly_sampled() const;

    profile::Counts values;
    profile::Counts of_marking_threads;  // those that live, and read at their markers
    profile::Counts running_ns;
    collectors::Sampler::Tally sampled;
    profile::EventMask multiplexed = 0;  // on threads without markers, whose values are scaled here
  };

  CounterSet(const Plan& plan, collectors::EventOpener& opener, EventLoop& loop, Pace& pace,
             profile::Timeline& timeline)
      : plan_(&plan), opener_(opener), loop_(loop), pace_(pace), timeline_(timeline) {}

  // It is called again when a thread turns out to mark. `verify` is asked after opening.
  Result<> open(uint32_t tid, bool marks, bool from_exec, const std::function<bool()>& verify);
  // Those to give to a thread that marks.
  std::vector<int> fds(uint32_t tid) const;
  std::vector<uint32_t> threads() const;

  // A process that somebody waits for gets more samples.
  void set_watched(bool watched) { watched_ = watched; }
  void drain();
  // Returns its last reading, if it is one that the thread's markers lead up to.
  std::optional<profile::Reading> end_thread(uint32_t tid, uint64_t time);

  // To count a living thread in another way: first its markers stop seeing the counters count, then
  // the rest of their counts is handed to the timeline, and then open() is called again.
  void disable_all() const;
  // The same for the threads that have read their counters only for being young. Returns those.
  std::vector<uint32_t> stop_grown_threads();
  void hand_over(uint32_t tid, uint64_t time);
  void hand_over_all(uint64_t time);
  // The sums of the `fresh` events start anew.
  void set_plan(const Plan& plan, profile::EventMask fresh);

  Sum read() const;
  profile::EventMask hardware_events() const;
  // The threads that have ended before they had counters, or a fair share of samples.
  size_t unsampled_threads() const { return unsampled_threads_; }
  // Why some thread that should be sampled is only counted, if one is.
  const std::optional<std::string>& why_not_sampled() const { return why_not_sampled_; }

 private:
  struct Entry {
    const collectors::Sampler* sampler() const { return std::get_if<collectors::Sampler>(&source); }
    const collectors::ThreadCounters& counters() const;
    bool reads_itself() const { return marks && !sampler() && !lacks_room; }

    std::variant<collectors::ThreadCounters, collectors::Sampler> source;
    bool marks = false;
    bool is_young = false;    // and only for that reason not sampled
    bool lacks_room = false;  // for its samples, which is no reason to slow its markers down
    EventLoop::Watch watch{};
  };

  collectors::SampleBudget budget() const;
  std::optional<profile::Reading> close(uint32_t tid, uint64_t time, bool has_ended);
  void add_to(Sum& sum, const Entry& entry, const profile::Reading& reading) const;

  const Plan* plan_;
  collectors::EventOpener& opener_;
  EventLoop& loop_;
  Pace& pace_;
  profile::Timeline& timeline_;
  std::map<uint32_t, Entry> entries_;
  Sum ended_;

  bool watched_ = false;
  double busy_threads_ = 0;
  size_t brief_marking_threads_ = 0;
  size_t unsampled_threads_ = 0;
  std::set<uint32_t> grown_;  // they stay sampled
  uint64_t looked_for_grown_ns_ = 0;
  std::optional<std::string> why_not_sampled_;
};

}  // namespace opstat::daemon
