// The groups of all the threads of one process.
#pragma once

#include <map>

#include "collectors/perf/thread_counters.h"
#include "daemon/attach/pace.h"
#include "daemon/attach/plan.h"
#include "daemon/event_loop.h"

namespace opstat::daemon {

class CounterSet {
 public:
  // Over the threads that have ended too.
  struct Sum {
    profile::Counts values;
    profile::Counts of_marking_threads;  // those that live, and read at their markers
    profile::Counts running_ns;
    profile::EventMask badly_sampled = 0;
    profile::EventMask multiplexed = 0;  // on threads without markers, whose values are scaled here
  };

  CounterSet(const Plan& plan, collectors::EventOpener& opener, EventLoop& loop, Pace& pace,
             profile::Timeline& timeline)
      : plan_(&plan), opener_(opener), loop_(loop), pace_(pace), timeline_(timeline) {}

  // Samples a thread, in exact mode only until it marks. `verify` is asked after opening.
  Result<> open(uint32_t tid, bool marks, bool from_exec, const std::function<bool()>& verify);
  // Those to give to a thread that marks.
  std::vector<int> fds(uint32_t tid) const;
  std::vector<uint32_t> threads() const;

  // Returns how full the fullest ring of samples was.
  double drain();
  // Returns its last reading, if it is one that the thread's markers lead up to.
  std::optional<profile::Reading> close(uint32_t tid, uint64_t time);

  // For a change of plan: first the threads' markers stop seeing them count, then they are closed.
  void disable_all() const;
  void close_all(uint64_t time);
  // The sums of the `fresh` events start anew.
  void set_plan(const Plan& plan, profile::EventMask fresh);

  Sum read() const;

 private:
  struct Entry {
    collectors::ThreadCounters counters;
    bool read_at_markers = false;
    EventLoop::Watch watch;
  };
  void add_to(Sum& sum, const Entry& entry, const profile::Reading& reading) const;

  const Plan* plan_;
  collectors::EventOpener& opener_;
  EventLoop& loop_;
  Pace& pace_;
  profile::Timeline& timeline_;
  std::map<uint32_t, Entry> entries_;
  Sum ended_;
};

}  // namespace opstat::daemon
