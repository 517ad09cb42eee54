// Books every count once: to a call, to outside_ops or to unattributed, as Threads::destination_of
// says. It also works out the counts of CPU time and of readings.
#pragma once

#include "profile/attribute/inferences.h"
#include "profile/attribute/losses.h"

namespace opstat::profile {

class Ledger {
 public:
  Ledger(const Context& context, Threads& threads, const Losses& losses,
         const Inferences& inferences)
      : context_(context), threads_(threads), losses_(losses), inferences_(inferences) {}

  // `spins` says that the thread was found in a loop for waiting.
  void charge(Thread& thread, size_t event, uint64_t amount, bool spins = false);
  void charge_unattributed(Thread& thread, size_t event, uint64_t amount);
  void charge_overhead(Thread& thread, size_t event, uint64_t amount);
  void add_stated_cost(Thread& thread, const Input& marker);
  // For counts that the caller hands to the sink itself.
  void add_counted(size_t event, uint64_t amount) { counted_[event] += amount; }

  // What the thread's counters have counted since its marker before.
  void charge_reading(Thread& thread, const Input& marker, const Reading* reading);
  // The CPU time up to now, of which `overhead_ns` is a marker's.
  void charge_cpu_time(Thread& thread, uint64_t overhead_ns = 0);
  void charge_running_threads();

  // A call that a sampled thread works for is only as well known as that thread's samples are.
  void mark_as_sampled(const Thread& thread, Frame& frame) const;

  // What the thread has counted for no call, since the last flush.
  Remainder& remainder_of(Thread& thread);
  // Makes the counts of a frame that will never be a call unattributed.
  void write_off(Thread& thread, Frame& frame);
  // Hands the sink all that is not in an open call.
  void flush_remainders();

  // All of it is in an open call, in a remainder, or with the sink.
  const Counts& counted() const { return counted_; }

 private:
  const Context& context_;
  Threads& threads_;
  const Losses& losses_;
  const Inferences& inferences_;
  Counts counted_;
  std::vector<Thread*> with_remainder_;
};

}  // namespace opstat::profile
