#include "daemon/counters/account_source.h"

#include <fmt/format.h>
#include <opstat/abi.h>

#include "opstat/v1/report.pb.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {

bool AccountSource::read_process() {
  const auto usage = is_open_ ? os::usage_of(target_.pid) : std::nullopt;
  // Its id may have passed on.
  if (!usage || usage->start_ticks != start_ticks_.value_or(usage->start_ticks)) return false;
  start_ticks_ = usage->start_ticks;
  latest_ = {std::max(latest_.faults, usage->faults), std::max(latest_.cpu_ns, usage->cpu_ns)};
  return true;
}

void AccountSource::start(bool /*from_exec*/) {
  is_open_ = target_.plan->is_refused();
  if (!read_process()) return;
  has_our_ids_ = os::ids_of(target_.pid).size() == 1;
  if (!from_fork_) before_.fill(latest_);
  target_.profile.timeline().daemon_stream().push(
      profile::Input::process_account(os::now_ns(), 0, before_[0]));
}

void AccountSource::restart(profile::EventMask events) {
  profile::for_each_event(events, [&](size_t event) { before_[event] = latest_; });
}

void AccountSource::look_at_thread(uint32_t tid, uint64_t now) {
  ThreadFacts& facts = target_.threads[tid];
  const auto stat = os::task_stat(target_.pid, tid);
  if (!stat) return;
  if (tid != target_.pid) facts.name = stat->name;
  const auto known = earlier_.extract(tid);
  if (facts.marks) return;
  Seen& seen = threads_[tid] = known ? known.mapped() : Seen{};
  if (std::exchange(seen.cpu_ticks, stat->cpu_ticks) < stat->cpu_ticks && looked_ns_)
    seen.busy_ns = now;
}

void AccountSource::choose_workers(uint64_t now) {
  // Each costs a system call at each of a caller's markers.
  constexpr uint64_t kListedNs = 5 * os::kSecond;
  profile::Timeline::Stream& stream = target_.profile.timeline().daemon_stream();
  std::vector<uint32_t> workers;
  bool has_unlisted_work = false;
  for (auto& [tid, seen] : threads_) {
    if (!seen.busy_ns || seen.busy_ns + kListedNs < now) continue;
    has_unlisted_work =
        has_unlisted_work || (seen.busy_ns == now && std::ranges::count(workers_, tid) == 0);
    if (!has_our_ids_ || workers.size() == OPSTAT_MAX_WORKERS) continue;
    seen.was_listed = true;
    workers.push_back(tid);
  }
  if (has_unlisted_work) {
    profile::Timeline::Stream& earlier = target_.profile.timeline().record_stream(0);
    earlier.push({looked_ns_, 0, profile::InputKind::kUnlistedWorkBegin});
    earlier.push({now + 2 * os::kMillisecond, 0, profile::InputKind::kUnlistedWorkEnd});
  }
  for (const auto& [tid, seen] : std::exchange(earlier_, {})) {
    if (seen.was_listed) stream.push({os::now_ns(), tid, profile::InputKind::kThreadExit});
  }
  if (std::exchange(workers_, workers) != workers) pace_.wake();
}

bool AccountSource::drain(uint64_t now, os::Deadline deadline) {
  if (!is_open_ || !target_.plan->layout.by_accounts) return true;
  // A look takes some 20 microseconds for each thread.
  const uint64_t every_ns = std::max(kLookEveryNs, threads_.size() * os::kMillisecond);
  if (!unseen_) {
    if (now < looked_ns_ + every_ns) {
      pace_.drain_by(looked_ns_ + every_ns);
      return true;
    }
    read_process();
    unseen_ = os::threads_of(target_.pid);
    earlier_ = std::exchange(threads_, {});
  }
  while (!unseen_->empty()) {
    look_at_thread(unseen_->back(), now);
    unseen_->pop_back();
    if (deadline.has_passed()) return false;
  }
  unseen_.reset();
  choose_workers(now);
  looked_ns_ = now;
  pace_.drain_by(now + every_ns);
  return true;
}

void AccountSource::finish(uint64_t now) {
  if (!is_open_) return;
  lacks_its_end_ = !read_process();
  if (lacks_its_end_) return;
  target_.profile.timeline().daemon_stream().push(profile::Input::process_account(now, 0, latest_));
}

void AccountSource::close() {
  is_open_ = false;
  threads_ = earlier_ = {};
}

void AccountSource::read_totals(SourceTotals& totals) {
  const profile::EventLayout& layout = target_.plan->layout;
  if (!layout.by_accounts) return;
  read_process();
  const auto set = [&](std::optional<size_t> event, uint64_t profile::Usage::*part) {
    if (!event) return;
    totals.counted[*event] = profile::minus_or_zero(latest_.*part, before_[*event].*part);
    // Its parent has waited for it, so nothing tells what it used after the last look.
    if (lacks_its_end_) totals.throttled[*event] = UINT64_MAX;
  };
  set(layout.faults, &profile::Usage::faults);
  set(layout.cpu_time, &profile::Usage::cpu_ns);
}

void AccountSource::describe(profile::EventMask /*available*/, v1::Process& out) const {
  using enum profile::Caveat::Kind;
  const Plan& plan = *target_.plan;
  if (!plan.is_refused()) return;
  const std::string& why = plan.records.error().message;
  std::string events;
  for (const v1::Event& event : out.events()) {
    if (!event.available() && event.reason() == why) events += event.name() + ", ";
  }
  add_caveat(out, kRefused, events, why);
  if (has_old_header_ && plan.layout.by_accounts) add_caveat(out, kNoAccounts);
}

}  // namespace opstat::daemon
