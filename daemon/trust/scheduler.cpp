#include "daemon/trust/scheduler.h"

#include <utility>

namespace opstat::daemon {

TimeSlice::TimeSlice(Scheduler& scheduler, Account& account)
    : scheduler_(scheduler), outer_(scheduler.switch_to(&account)) {}

TimeSlice::~TimeSlice() { scheduler_.switch_to(outer_); }

Account* Scheduler::switch_to(Account* account) {
  const uint64_t now = os::now_ns();
  if (account_) account_->add_time(now - since_ns_, now);
  if (!account_) deadline_ = {now + kStepNs};
  since_ns_ = now;
  return std::exchange(account_, account);
}

}  // namespace opstat::daemon
