// Accounts for what threads do before the kernel's records of them begin.
//
// On a large machine the daemon opens a thread's events only when it has heard of the thread. Until
// then, a thread with markers reports its own faults and CPU time at each of them. Of workers the
// daemon learns only how many faults they had together. A call gets those if it was the innermost
// one all the while, and otherwise the calls of that time are marked as partial.
#pragma once

#include <utility>

#include "profile/attribute/call_matcher.h"

namespace opstat::profile {

class LateThreads {
 public:
  LateThreads(const Context& context, Threads& threads, Losses& losses, Ledger& ledger,
              const CallMatcher& calls)
      : context_(context), threads_(threads), losses_(losses), ledger_(ledger), calls_(calls) {}

  // The thread has started; its records begin, or it has ended without any.
  void begin(Thread& thread);
  void end(Thread& thread);
  // After the ends of some threads, with their faults if those are known.
  void settle(std::optional<uint64_t> faults);

  void take_usage(Thread& thread, const Input& usage);
  // At each marker, before it changes the thread's calls.
  void check_measured(Thread& thread) const {
    if (!thread.is_late) return;
    if (!std::exchange(thread.was_measured, false) && !thread.stack.empty())
      thread.stack.top().call.partial |= context_.record_events();
  }

 private:
  // What tells one destination of workers' counts from another.
  struct Moment {
    uint64_t calls_begun = 0;
    size_t callers = 0;
    const Frame* frame = nullptr;

    bool operator==(const Moment&) const = default;
  };
  Moment moment() const;

  const Context& context_;
  Threads& threads_;
  Losses& losses_;
  Ledger& ledger_;
  const CallMatcher& calls_;
  std::optional<Moment> first_worker_;                   // when it started, since the last settle()
  std::unordered_map<uint32_t, uint64_t> late_workers_;  // each with when it started
  uint64_t workers_ns_ = 0;                              // for which the others were late
};

}  // namespace opstat::profile
