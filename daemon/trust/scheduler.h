// Shares the counting thread among the users.
//
// Work for one user can take seconds: full rings, a million names, a thousand new threads. So it is
// done in steps that return at a deadline, and the user who has had the least time has the next.
#pragma once

#include "daemon/trust/account.h"
#include "os/clock.h"

namespace opstat::daemon {

class Scheduler {
 public:
  static constexpr uint64_t kStepNs = 750'000;

  // The time until it is destroyed is that user's, but for the slices inside it.
  class TimeSlice {
   public:
    TimeSlice(Scheduler& scheduler, Account& account);
    ~TimeSlice();
    TimeSlice(const TimeSlice&) = delete;
    TimeSlice& operator=(const TimeSlice&) = delete;

   private:
    Scheduler& scheduler_;
    Account* outer_;
  };

  // Of the innermost slice, which there must be.
  Account& account() const { return *account_; }
  // Of the outermost.
  os::Deadline deadline() const { return deadline_; }

 private:
  // Returns the account before.
  Account* switch_to(Account* account);

  Account* account_ = nullptr;
  uint64_t since_ns_ = 0;
  os::Deadline deadline_;
};

using TimeSlice = Scheduler::TimeSlice;

}  // namespace opstat::daemon
