// What switch records tell beyond CPU time: how long a call or an inference waited for a CPU, and
// how many threads work at a time.
//
// The kernel's record of a switch says whether the thread could have gone on running. The time from
// such a switch to the thread's next turn is its wait. No record tells when a sleeping thread is
// woken, so the wait after a sleep is not seen.
#pragma once

#include "profile/attribute/inferences.h"

namespace opstat::profile {

class Switches {
 public:
  Switches(const Context& context, const Threads& threads, Inferences& inferences)
      : context_(context), threads_(threads), inferences_(inferences) {}

  void switch_in(Thread& thread);
  void switch_out(Thread& thread, bool preempted);
  void exit(Thread& thread);
  // For when the record that would end the thread's wait may be lost.
  void give_up_wait(Thread& thread);

  // The mean number of living threads that have worked for calls, weighed by CPU time. It is 0
  // unless many more than that have come and gone.
  uint32_t threads_at_once() const;

 private:
  const Context& context_;
  const Threads& threads_;
  Inferences& inferences_;
  size_t team_ = 0;
  size_t all_workers_ = 0;
  double slices_ns_ = 0;
  double weighed_slices_ns_ = 0;
};

}  // namespace opstat::profile
