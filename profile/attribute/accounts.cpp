#include "profile/attribute/accounts.h"

#include <utility>

namespace opstat::profile {
namespace {

Usage rise_of(const Usage& from, const Usage& to) {
  return {minus_or_zero(to.faults, from.faults), minus_or_zero(to.cpu_ns, from.cpu_ns)};
}

// Adds to a balance, and takes all of it out once it has reached `least`.
uint64_t settle_balance(int64_t& balance, uint64_t plus, uint64_t minus, int64_t least) {
  balance = static_cast<int64_t>(static_cast<uint64_t>(balance) + plus - minus);
  return balance >= least ? static_cast<uint64_t>(std::exchange(balance, 0)) : 0;
}

}  // namespace

void Accounts::consume(const Input& input) {
  using enum InputKind;
  if (input.kind == kOwnAccount) return take_own(threads_[input.tid], input);
  if (input.kind == kWorkerAccount) return take_worker(threads_[input.tid], input.usage().cpu_ns);
  if (input.kind == kProcessAccount) return take_totals(input);
  if (input.kind == kUnlistedWorkBegin || input.kind == kUnlistedWorkEnd) {
    has_unlisted_work_ = input.kind == kUnlistedWorkBegin;
    return;
  }
  Thread* thread = threads_.find(input.tid);
  if (!thread || !thread->idle) return;
  ledger_.charge_cpu_time(*thread);
  input.kind == kSpinBegin ? threads_.start_running(*thread) : threads_.stop_running(*thread);
}

void Accounts::charge(Thread& thread, const Usage& used) {
  const EventLayout& layout = context_.layout;
  if (layout.faults && used.faults) ledger_.charge(thread, *layout.faults, used.faults);
  if (layout.cpu_time && used.cpu_ns) ledger_.charge(thread, *layout.cpu_time, used.cpu_ns);
}

void Accounts::mark_partial(const Thread& thread, EventMask events) const {
  if (Frame* frame = threads_.destination_of(thread).frame) frame->call.partial |= events;
}

void Accounts::take_own(Thread& thread, const Input& account) {
  threads_.set_marks(thread);
  ledger_.charge_cpu_time(thread);
  threads_.stop_running(thread);
  // What is left of its idle time spans many of the caller's calls, as a reading would.
  threads_.set_idle(thread, false);
  thread.was_measured = true;
  const uint64_t spun_ns = std::exchange(thread.recorded, {}).cpu_ns;
  const std::optional<Usage> before = std::exchange(thread.usage, account.usage());
  const uint64_t wall_ns =
      minus_or_zero(account.time, std::exchange(thread.usage_ns, account.time));
  Usage used = rise_of(before.value_or(Usage{}), account.usage());
  explained_ = {explained_.faults + used.faults, explained_.cpu_ns + used.cpu_ns};
  if (!before) {
    // Its first account has its whole life in it, which the totals' next rise does not.
    if (has_markers_totals_) was_alone_ = false;
    return mark_partial(thread, context_.record_events());
  }

  used.cpu_ns = minus_or_zero(used.cpu_ns, spun_ns);
  const bool is_own_work = account.after_own_work || thread.meter.in_trials();
  // A call's times leave its markers out, so any CPU time beyond them is the markers' too.
  const uint64_t own_ns = std::min(minus_or_zero(used.cpu_ns, account.marker_ns()), wall_ns);
  const Usage overhead = is_own_work ? used : Usage{0, used.cpu_ns - own_ns};
  const EventLayout& layout = context_.layout;
  if (layout.faults) ledger_.charge_overhead(thread, *layout.faults, overhead.faults);
  if (layout.cpu_time) ledger_.charge_overhead(thread, *layout.cpu_time, overhead.cpu_ns);
  charge(thread, rise_of(overhead, used));
}

// What a worker has used while it was not listed is in the totals' rest.
void Accounts::take_worker(Thread& worker, uint64_t cpu_ns) {
  if (worker.marks) return;
  const bool follows_on = std::exchange(worker.listed_in, totals_taken_ + 1) == totals_taken_;
  const uint64_t ns = follows_on && totals_ ? minus_or_zero(cpu_ns, worker.listed_cpu_ns) : 0;
  worker.listed_cpu_ns = std::max(worker.listed_cpu_ns, cpu_ns);
  explained_.cpu_ns += ns;
  charge(worker, {0, ns});
}

void Accounts::charge_rest(const Usage& rise, bool is_blurred) {
  // The totals have whole microseconds, and are read a moment before the thread's own clock.
  constexpr int64_t kLeastNs = 50'000;
  charge(others(), {settle_balance(faults_left_, rise.faults, explained_.faults, 1),
                    settle_balance(cpu_ns_left_, rise.cpu_ns, explained_.cpu_ns,
                                   is_blurred ? INT64_MAX : kLeastNs)});
}

void Accounts::take_totals(const Input& account) {
  const bool is_alone = threads_.marking() == 1;
  const Usage rise = rise_of(totals_.value_or(account.usage()), account.usage());
  if (!totals_) {
    mark_partial(others(), context_.record_events());
  } else if (!has_markers_totals_) {
    if (account.tid) charge(threads_[account.tid], rise);  // all before the first marker
  } else if (!account.tid) {
    // The process has ended, so no thread will report any more.
    if (threads_.callers().empty() && threads_.helpers().empty())
      charge(others(), rise_of(explained_, rise));
  } else if (is_alone && was_alone_) {
    charge_rest(rise, account.is_blurred());
  } else {
    faults_left_ = cpu_ns_left_ = 0;
    mark_partial(others(), (rise.faults > explained_.faults ? context_.faults_event() : 0) |
                               (has_unlisted_work_ ? context_.cpu_time_event() : 0));
  }
  // Two threads may read the totals in one order, and write their markers in the other.
  const Usage before = totals_.value_or(account.usage());
  totals_ = {before.faults + rise.faults, before.cpu_ns + rise.cpu_ns};
  ++totals_taken_;
  explained_ = {};
  was_alone_ = is_alone;
  has_markers_totals_ = has_markers_totals_ || account.tid;
}

void Accounts::check_accounted(Thread& thread) {
  if (std::exchange(thread.was_measured, false)) return;
  mark_partial(thread, context_.record_events());
  mark_partial(others(), context_.record_events());
  thread.usage.reset();
  totals_.reset();
}

// What it has used in a call that never ends must not pass for work outside ops.
void Accounts::end(const Thread& thread) {
  if (!thread.stack.empty()) totals_.reset();
}

}  // namespace opstat::profile
