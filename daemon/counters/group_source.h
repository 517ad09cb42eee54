// The events that each thread counts in groups of its own, which is all hardware events. CounterSet
// holds the groups. This class opens them for a process, and explains what they could not count.
#pragma once

#include "daemon/counters/count_source.h"
#include "daemon/counters/counter_set.h"
#include "daemon/counters/target.h"

namespace opstat::daemon {

class GroupSource final : public CountSource {
 public:
  GroupSource(Target& target, collectors::EventOpener& opener, EventLoop& loop, Pace& pace)
      : target_(target), counters_(*target.plan, opener, loop, pace, target.profile.timeline()) {}

  void start(bool from_exec) override;
  bool drain(uint64_t /*now*/, os::Deadline /*deadline*/) override {
    counters_.drain();
    return true;
  }
  void read_totals(SourceTotals& totals) override;
  void describe(profile::EventMask available, v1::Process& out) const override;

  // A failure is noted for the thread in the report.
  void open(uint32_t tid, bool marks, bool from_exec = false);
  CounterSet& counters() { return counters_; }
  const CounterSet& counters() const { return counters_; }

  // These two are as of the last read_totals().
  const CounterSet::Sum& latest() const { return latest_; }
  std::optional<std::string> why_unavailable(size_t event) const;

 private:
  std::string names_of(profile::EventMask events) const;

  Target& target_;
  CounterSet counters_;
  CounterSet::Sum latest_;
  Result<> any_opened_ = fail("it ended before its counters could be opened");
};

}  // namespace opstat::daemon
