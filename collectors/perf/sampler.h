// Samples the groups of one thread: turns their ring into inputs, and keeps their periods fitting.
//
// Each event is sampled on its own overflow. A timer that read them all would smear the counts of
// one op over its neighbours.
#pragma once

#include "collectors/perf/record_ring.h"
#include "collectors/perf/sample.h"
#include "collectors/perf/sample_period.h"
#include "collectors/perf/thread_counters.h"
#include "collectors/request/pmu.h"
#include "profile/attribute/timeline.h"

namespace opstat::collectors {

// The samples that a thread may take in a second that it runs, of all events together.
struct SampleBudget {
  double samples = 0;
  profile::EventMask favoured = 0;  // these get most of them
  profile::EventMask misses = 0;    // these are far rarer than cycles
};

class Sampler {
 public:
  // By event, since it was opened.
  struct Tally {
    Tally& operator+=(const Tally& other);

    profile::Counts in_samples;  // the sum of their periods
    profile::Counts samples;
    profile::Counts samples_due;  // by the counter's readings
    profile::Counts throttled;  // a guess of what it did not count while the kernel had stopped it
  };

  // Opens the thread's counters for sampling, and starts them. The plan must outlive them.
  static Result<Sampler> open(EventOpener& opener, const GroupPlan& plan,
                              ThreadCounters::Options options, SampleBudget budget);

  const ThreadCounters& counters() const { return counters_; }
  int waker() const { return ring_.fd(); }
  // Those that are not sampled at every count.
  profile::EventMask estimated_events() const;

  // Returns how full the ring was. It reads the counters, which interrupts a running thread, once
  // a second; and more often only after the start, a burst of samples or a change of the budget.
  double drain(profile::Timeline& timeline, SampleBudget budget);
  // The same for the last time. Returns the counters' last reading.
  std::optional<profile::Reading> finish(profile::Timeline& timeline);
  // When drain() is to be called at the latest, if that is sooner than in a second.
  std::optional<uint64_t> deadline_ns() const;

  // The share of the time between its last two readings in which the thread ran.
  double busy_share() const { return busy_share_; }
  Tally tally() const;

 private:
  struct Member {
    size_t event = 0;
    uint32_t scale = 1;  // of its code
    int fd = -1;
    uint64_t id = 0;
    uint64_t leader_id = 0;
    std::optional<SamplePeriod> period{};  // for hardware events
    std::optional<uint64_t> throttled_since{};
    // The samples since the event was last put on the PMU, if it is multiplexed.
    uint64_t slice_start = 0;
    uint32_t in_slice = 0;
  };

  Sampler(const GroupPlan& plan, ThreadCounters counters, RecordRing ring, SampleBudget budget);
  double read_ring(profile::Timeline::Stream& stream);
  void add_sample(const SampleFields& sample, profile::Timeline::Stream& stream);
  void end_throttling(Member& member, uint64_t time, profile::Timeline::Stream& stream);
  std::optional<uint64_t> review_interval_ns() const;
  // Returns whether the counters could be read.
  bool review(bool may_change);
  double share_on_pmu(size_t event) const;
  Member* find(uint64_t id);

  const GroupPlan* plan_;
  ThreadCounters counters_;
  RecordRing ring_;
  SampleBudget budget_;
  std::vector<Member> members_;  // in the plan's order
  Tally tally_;
  uint64_t last_sample_ns_;

  uint64_t reviewed_ns_;
  double busy_share_ = 0;
  // Multiplexing is measured from the first of these to the last, which is one or two seconds.
  profile::Reading older_, old_, latest_;
};

}  // namespace opstat::collectors
