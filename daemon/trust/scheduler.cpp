#include "daemon/trust/turns.h"

#include <algorithm>
#include <utility>

#include "os/clock.h"

namespace opstat::daemon {

Turn::Turn(Turns& turns, Account& account, Kind kind)
    : turns_(turns), account_(account), kind_(kind), payer_(&account) {
  if (kind == Kind::kForViewer)
    payer_ = turns_.turns_.empty() ? nullptr : turns_.turns_.back()->payer_;
  turns_.settle();
  turns_.turns_.push_back(this);
}

Turn::~Turn() {
  turns_.settle();
  turns_.turns_.pop_back();
}

void Turns::settle() {
  const uint64_t now = os::now_ns();
  const uint64_t since = std::exchange(settled_ns_, now);
  if (turns_.empty()) return;
  if (const Turn& turn = *turns_.back(); turn.payer_ && !turn.paused_)
    turn.payer_->add_time(now - since, now);
  unpaused_ns_ += now - since;
}

bool Turns::may_start(const Account& account, uint64_t now) const {
  if (account.is_out_of_time(now)) return false;
  const auto is_theirs = [&](const Turn* turn) {
    return &turn->account_ == &account && turn->kind_ != Turn::Kind::kViewer;
  };
  if (turns_.empty()) return true;
  const Turn& turn = *turns_.back();
  const double has_had =
      std::max(turn.account_.share_of_time(now), turn.payer_ ? turn.payer_->share_of_time(now) : 0);
  return account.share_of_time(now) < has_had &&
         std::none_of(turns_.begin(), turns_.end(), is_theirs);
}

void Turns::pause() {
  constexpr uint64_t kRoundNs = 4 * os::kMillisecond;
  // A command that root has launched may have anybody's processes in it.
  if (turns_.back()->kind_ == Turn::Kind::kViewer || account().uid() == 0) return;
  if (unpaused_ns_ + (os::now_ns() - settled_ns_) < kRoundNs) return;
  settle();
  unpaused_ns_ = 0;
  turns_.back()->paused_ = true;
  serve_others_();
  settle();
  turns_.back()->paused_ = false;
}

}  // namespace opstat::daemon
