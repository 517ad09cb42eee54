#include "daemon/trust/scheduler.h"

#include <algorithm>
#include <utility>

#include "os/clock.h"

namespace opstat::daemon {

TimeSlice::TimeSlice(Scheduler& scheduler, Account& account, Kind kind)
    : scheduler_(scheduler), account_(account), kind_(kind), payer_(&account) {
  if (kind == Kind::kForViewer)
    payer_ = scheduler_.slices_.empty() ? nullptr : scheduler_.slices_.back()->payer_;
  scheduler_.settle();
  scheduler_.slices_.push_back(this);
}

TimeSlice::~TimeSlice() {
  scheduler_.settle();
  scheduler_.slices_.pop_back();
}

void Scheduler::settle() {
  const uint64_t now = os::now_ns();
  const uint64_t since = std::exchange(settled_ns_, now);
  if (slices_.empty()) return;
  if (const TimeSlice& slice = *slices_.back(); slice.payer_ && !slice.paused_)
    slice.payer_->add_time(now - since, now);
  unpaused_ns_ += now - since;
}

bool Scheduler::may_start(const Account& account, uint64_t now) const {
  if (account.is_out_of_time(now)) return false;
  const auto is_theirs = [&](const TimeSlice* slice) {
    return &slice->account_ == &account && slice->kind_ != TimeSlice::Kind::kViewer;
  };
  if (slices_.empty()) return true;
  const TimeSlice& slice = *slices_.back();
  const double has_had = std::max(slice.account_.share_of_time(now),
                                  slice.payer_ ? slice.payer_->share_of_time(now) : 0);
  return account.share_of_time(now) < has_had &&
         std::none_of(slices_.begin(), slices_.end(), is_theirs);
}

void Scheduler::pause() {
  constexpr uint64_t kRoundNs = 4 * os::kMillisecond;
  // A command that root has launched may have anybody's processes in it.
  if (slices_.back()->kind_ == TimeSlice::Kind::kViewer || account().uid() == 0) return;
  if (unpaused_ns_ + (os::now_ns() - settled_ns_) < kRoundNs) return;
  settle();
  unpaused_ns_ = 0;
  slices_.back()->paused_ = true;
  serve_others_();
  settle();
  slices_.back()->paused_ = false;
}

}  // namespace opstat::daemon
