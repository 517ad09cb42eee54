// Gives out faults and CPU time where Linux refuses perf_event_open, so that there are no records.
//
// Each marker then comes with an account of what its own thread has used. A caller's marker adds
// the clocks of the workers, which are the busy threads without markers that the daemon has listed,
// and the totals of the process. The rise of each thread's account goes where the rule says.
//
// The totals may rise by more than the accounts do. While only one thread marks, that rest is the
// work of threads without markers. With several, it may also be what another has yet to report. It
// is then not charged, and the call that would have got it is marked as partial.
#pragma once

#include "profile/attribute/ledger.h"

namespace opstat::profile {

class Accounts {
 public:
  Accounts(const Context& context, Threads& threads, Ledger& ledger)
      : context_(context), threads_(threads), ledger_(ledger) {}

  // Takes the kinds from kWorkerAccount to kUnlistedWorkEnd.
  void consume(const Input& input);
  // At each marker, before it changes the thread's calls. An older header writes no accounts.
  void check_accounted(Thread& thread);
  void end(const Thread& thread);

 private:
  void take_own(Thread& thread, const Input& account);
  void take_worker(Thread& worker, uint64_t cpu_ns);
  void take_totals(const Input& account);
  void charge_rest(const Usage& rise, bool is_blurred);
  void charge(Thread& thread, const Usage& used);
  void mark_partial(const Thread& thread, EventMask events) const;
  // Stands for the threads that are known only from the totals.
  Thread& others() { return threads_[0]; }

  const Context& context_;
  Threads& threads_;
  Ledger& ledger_;
  std::optional<Usage> totals_;  // none if some marker since has had no account
  uint64_t totals_taken_ = 0;
  bool has_markers_totals_ = false;
  bool was_alone_ = false;  // the thread that has read the totals, as one that marks
  Usage explained_;         // by the threads' accounts since the totals
  int64_t faults_left_ = 0;
  int64_t cpu_ns_left_ = 0;
  bool has_unlisted_work_ = false;
};

}  // namespace opstat::profile
