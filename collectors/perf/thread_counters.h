#pragma once

#include <optional>

#include "collectors/events/groups.h"
#include "collectors/perf/opener.h"
#include "collectors/perf/record_ring.h"
#include "profile/attribute/timeline.h"

namespace opstat::collectors {

// The groups of one thread. Either the thread reads them at its markers, or they are sampled: the
// PMU has no room for both.
class ThreadCounters {
 public:
  struct Options {
    uint32_t tid = 0;
    bool from_exec = false;
    bool sampled = false;
  };

  // Opens and starts them all, or none. The plan must outlive them.
  static Result<ThreadCounters> open(EventOpener& opener, const GroupPlan& plan, Options options);

  std::optional<profile::Reading> read() const;

  // A count made up for the time that the event was multiplexed out; nothing if it hardly was.
  std::optional<uint64_t> scale(const profile::Reading& times, size_t event, uint64_t count) const;

  // Also for the thread, which may hold them too.
  void disable() const;

  // In the plan's order. Only those that are not sampled may leave the daemon.
  std::vector<int> fds() const;

  bool sampled() const { return ring_.has_value(); }
  // The rest is for sampled ones.
  int waker() const { return ring_->fd(); }
  profile::EventMask estimated_events() const;
  // Returns how full the ring was.
  double drain(profile::Timeline& timeline);
  const profile::Counts& in_samples() const { return in_samples_; }

 private:
  ThreadCounters(const GroupPlan& plan, Options options) : plan_(&plan), tid_(options.tid) {}
  Result<> map_ring(EventOpener& opener);

  const GroupPlan* plan_;
  uint32_t tid_;
  std::vector<std::vector<os::Fd>> groups_;
  std::optional<RecordRing> ring_;
  std::vector<std::pair<uint64_t, size_t>> events_by_id_;
  profile::Counts in_samples_;
  uint64_t last_sample_ns_ = 0;
  uint64_t throttled_ns_ = 0;
};

// A GroupPlan::Probe that tries the events on the calling thread, moved to one of `cpus` if any.
Result<> try_group(EventOpener& opener, std::span<const EventCode> codes,
                   const std::vector<int>& cpus);

}  // namespace opstat::collectors
