// Page faults and CPU time where Linux refuses perf_event_open. The program's markers then carry
// accounts of both, which profile::Accounts gives out. This source has the daemon's part, for which
// it looks at /proc: the process's totals, and which threads without markers are busy, so that the
// markers read their clocks too.
#pragma once

#include <map>

#include "daemon/counters/count_source.h"
#include "daemon/counters/pace.h"
#include "daemon/counters/target.h"

namespace opstat::daemon {

class AccountSource final : public CountSource {
 public:
  static constexpr uint64_t kLookEveryNs = 50 * os::kMillisecond;

  // With `from_fork`, what the process has used before start() counts too.
  AccountSource(Target& target, Pace& pace, bool from_fork)
      : target_(target), pace_(pace), from_fork_(from_fork) {}

  void start(bool from_exec) override;
  bool drain(uint64_t now, os::Deadline deadline) override;
  void read_totals(SourceTotals& totals) override;
  void describe(profile::EventMask available, v1::Process& out) const override;
  void close() override;

  // Before the profile is made final.
  void finish(uint64_t now);
  // The totals of these events start from here.
  void restart(profile::EventMask events);
  void note_old_header() { has_old_header_ = true; }
  // For the session.
  const std::vector<uint32_t>& workers() const { return workers_; }

 private:
  struct Seen {
    uint64_t cpu_ticks = 0;
    uint64_t busy_ns = 0;  // when it was last found to have run
    bool was_listed = false;
  };

  bool read_process();
  void look_at_thread(uint32_t tid, uint64_t now);
  void choose_workers(uint64_t now);

  Target& target_;
  Pace& pace_;
  bool from_fork_;
  bool is_open_ = false;
  bool has_our_ids_ = false;  // for its threads
  bool has_old_header_ = false;
  bool lacks_its_end_ = false;
  std::optional<uint64_t> start_ticks_;
  profile::Usage latest_;
  std::array<profile::Usage, profile::kMaxEvents> before_{};

  uint64_t looked_ns_ = 0;
  std::optional<std::vector<uint32_t>> unseen_;  // in a look that is under way
  std::map<uint32_t, Seen> earlier_;             // those that it has not come to
  std::map<uint32_t, Seen> threads_;
  std::vector<uint32_t> workers_;
};

}  // namespace opstat::daemon
