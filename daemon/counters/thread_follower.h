// Opens the records of each thread of one process, where threads do not inherit them.
//
// The daemon hears of a thread from the records of the one that starts it, and needs a few tenths
// of a millisecond to open its events. What the thread has done by then is only in the process's
// totals, which are inherited. So after some threads have started, this reads the totals at a
// moment without faults, and takes off all that have records. profile::LateThreads gives the rest
// to a call.
#pragma once

#include <deque>
#include <set>

#include "collectors/perf/tracer.h"
#include "daemon/counters/pace.h"
#include "daemon/counters/record_source.h"

namespace opstat::daemon {

class ThreadFollower {
 public:
  struct Outcome {
    std::vector<uint32_t> followed;
    std::vector<uint32_t> ended;  // before their events could be opened
  };

  ThreadFollower(Target& target, RecordSource& records, Pace& pace)
      : target_(target), records_(records), pace_(pace) {}

  // With a tracer that is not by thread, or with none, it does nothing.
  void use(collectors::Tracer* tracer, bool from_exec);
  bool is_active() const { return tracer_ != nullptr; }
  bool has_records_of(uint32_t tid) const { return tracer_ && tracer_->follows(tid); }
  // Whether its end will be noticed.
  bool knows(uint32_t tid) const { return known_.contains(tid); }
  // For a thread that is waiting for the daemon.
  void follow_now(uint32_t tid);

  // Each time: probe(), then the process's records go to note(), then update().
  void probe();
  void note(const profile::Input& input, profile::Timeline::Stream& stream);
  Outcome update(os::Deadline deadline);

  // The thread's markers account for what it has done before its records.
  void note_marking(uint32_t tid);
  bool has_waiting_threads() const { return !waiting_.empty(); }
  // Its own caveat, if any thread's first moments are in no op.
  void describe(v1::Process& out) const;

 private:
  struct Waiting {
    uint32_t tid = 0;
    uint64_t since_ns = 0;
  };
  struct Probe {
    uint64_t from_ns = 0;
    uint64_t until_ns = 0;
    uint64_t faults = 0;  // the total, and then the records from after it too
    bool is_quiet = true;
  };

  void add(uint32_t tid, uint64_t time, profile::Timeline::Stream& stream);
  void look_for_threads();
  void follow(Waiting thread, Outcome& outcome);
  void settle(uint64_t now);
  bool is_churning(uint64_t now) const { return credit_until_ns_ > now + kCreditNs; }

  static constexpr uint64_t kCreditNs = 128 * os::kMillisecond;

  Target& target_;
  RecordSource& records_;
  Pace& pace_;
  collectors::Tracer* tracer_ = nullptr;
  std::set<uint32_t> known_;  // all that live, as far as it has heard
  std::deque<Waiting> waiting_;
  std::deque<Waiting> refused_;
  bool must_look_ = false;
  uint64_t credit_until_ns_ = 0;  // each new thread moves it on by a millisecond

  // The threads that have started since their faults were last worked out.
  std::set<uint32_t> in_batch_;
  uint64_t batch_end_ns_ = 0;
  uint64_t batch_deadline_ns_ = 0;
  std::optional<Probe> probe_;
  uint64_t next_probe_ns_ = 0;
  uint64_t recorded_faults_ = 0;
  uint64_t unrecorded_faults_ = 0;  // as of the last probe
  bool is_exact_ = false;           // since then, every other fault has had its record

  // Threads without markers: how many have started, and how many have ended before their records.
  int64_t workers_ = 0;
  int64_t missed_workers_ = 0;
};

}  // namespace opstat::daemon
