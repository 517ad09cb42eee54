// Shares the counting thread among the users.
//
// Work for one user can take seconds: full rings, a million names, a huge report. So it pauses
// every few milliseconds, and in the pause users who have had less time are served. Their work
// touches nothing of the user whose slice is paused.
#pragma once

#include <vector>

#include "daemon/trust/account.h"

namespace opstat::daemon {

class Scheduler {
 public:
  // The time until it is destroyed is that user's, but for the slices inside it.
  class TimeSlice {
   public:
    enum class Kind : uint8_t {
      kOwner,      // it works on the user's processes
      kForViewer,  // the same, but its time is that of the slice around it, if there is one
      kViewer,     // it may look at anybody's, and so cannot pause
    };
    TimeSlice(Scheduler& scheduler, Account& account, Kind kind = Kind::kOwner);
    ~TimeSlice();
    TimeSlice(const TimeSlice&) = delete;
    TimeSlice& operator=(const TimeSlice&) = delete;

   private:
    friend Scheduler;
    Scheduler& scheduler_;
    Account& account_;
    Kind kind_;
    Account* payer_;
    bool paused_ = false;
  };

  // It is to serve those who may start, and not to wait.
  explicit Scheduler(std::function<void()> serve_others) : serve_others_(std::move(serve_others)) {}

  // Of the innermost slice, which there must be.
  Account& account() const { return slices_.back()->account_; }
  bool may_start(const Account& account, uint64_t now) const;
  // Cheap when it is not due.
  void pause();

 private:
  void settle();

  std::function<void()> serve_others_;
  std::vector<TimeSlice*> slices_;
  uint64_t settled_ns_ = 0;
  uint64_t unpaused_ns_ = 0;  // in slices, since the last pause
};

using TimeSlice = Scheduler::TimeSlice;

}  // namespace opstat::daemon
