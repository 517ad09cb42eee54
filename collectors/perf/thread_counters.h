#pragma once

#include <optional>

#include "collectors/events/groups.h"
#include "collectors/perf/opener.h"

namespace opstat::collectors {

// The groups of one thread. Either the thread reads them at its markers, or a Sampler has them: the
// PMU has no room for both.
class ThreadCounters {
 public:
  struct Options {
    uint32_t tid = 0;
    bool from_exec = false;
    // For sampling: when to wake the ring's reader, and the events' periods in the plan's order.
    uint32_t wake_bytes = 0;
    std::vector<uint32_t> periods{};
  };

  // Opens and starts them all, or none. The plan must outlive them.
  static Result<ThreadCounters> open(EventOpener& opener, const GroupPlan& plan,
                                     const Options& options);
  // The same, but only enable() or the exec starts them.
  static Result<ThreadCounters> open_stopped(EventOpener& opener, const GroupPlan& plan,
                                             const Options& options);

  std::optional<profile::Reading> read() const;
  // As GroupPlan::join takes them.
  std::optional<std::vector<uint64_t>> read_groups() const;

  void enable() const;
  // Also for the thread, which may hold them too.
  void disable() const;

  uint32_t tid() const { return tid_; }
  // In the plan's order. Only those that are not sampled may leave the daemon.
  std::vector<int> fds() const;

 private:
  ThreadCounters(const GroupPlan& plan, uint32_t tid) : plan_(&plan), tid_(tid) {}

  const GroupPlan* plan_;
  uint32_t tid_;
  std::vector<std::vector<os::Fd>> groups_;
};

// Whether an event with these times was off the PMU for long enough that its count must be scaled.
inline bool is_multiplexed(uint64_t running_ns, uint64_t enabled_ns) {
  return running_ns > 0 && running_ns < enabled_ns / 100 * 99;
}

// A GroupPlan::Probe that tries the events on the calling thread, moved to one of `cpus` if any.
Result<> try_group(EventOpener& opener, std::span<const EventCode> codes,
                   const std::vector<int>& cpus);

}  // namespace opstat::collectors
