#include "daemon/counters/thread_follower.h"

#include "profile/report/caveat.h"

namespace opstat::daemon {
namespace {

// No CPU or thread has a ring of this number.
constexpr uint32_t kSettlements = ~0U;

}  // namespace

void ThreadFollower::use(collectors::Tracer* tracer, bool from_exec) {
  profile::Timeline& timeline = target_.profile.timeline();
  const uint64_t now = os::now_ns();
  tracer_ = tracer && tracer->is_by_thread() ? tracer : nullptr;
  for (const auto* threads : {&waiting_, &refused_}) {
    for (const Waiting& thread : *threads)
      timeline.daemon_stream().push({now, thread.tid, profile::InputKind::kLateEnd});
  }
  if (!in_batch_.empty())
    timeline.daemon_stream().push(profile::Input::late_settled(now, std::nullopt));
  waiting_ = refused_ = {};
  known_ = in_batch_ = {};
  probe_.reset();
  is_exact_ = from_exec;
  if (from_exec) known_.insert(target_.pid);
  if (tracer_ && !from_exec) look_for_threads();
}

void ThreadFollower::add(uint32_t tid, uint64_t time, profile::Timeline::Stream& stream) {
  if (!known_.insert(tid).second) return;
  stream.push({time, tid, profile::InputKind::kLateBegin});
  waiting_.push_back({tid, time});
  if (in_batch_.empty()) batch_deadline_ns_ = time + 50 * os::kMillisecond;
  in_batch_.insert(tid);
  // One that started after the probe is not in it, but cannot be settled apart.
  if (probe_) probe_->is_quiet = false;
}

// Nothing tells of those that a thread has started before it had records itself.
void ThreadFollower::look_for_threads() {
  // Among all of a process's threads, it would take too long to leave out those that are ending.
  const bool takes_all = known_.empty();
  for (const uint32_t tid : os::threads_of(target_.pid)) {
    if (known_.contains(tid)) continue;
    if (!takes_all || tid == target_.pid) {
      const auto stat = os::task_stat(target_.pid, tid);
      if (!stat || stat->exiting) continue;
    }
    add(tid, os::now_ns(), target_.profile.timeline().daemon_stream());
  }
}

void ThreadFollower::note(const profile::Input& input, profile::Timeline::Stream& stream) {
  using enum profile::InputKind;
  constexpr uint64_t kBlurNs = 2000;  // between a fault's count and the time in its record
  if (!tracer_) return;
  if (input.kind == kFault) {
    recorded_faults_ += input.amount;
    if (!probe_ || input.time + kBlurNs < probe_->from_ns) return;
    probe_->faults += input.amount;
    probe_->is_quiet = probe_->is_quiet && input.time > probe_->until_ns + kBlurNs;
  } else if (input.kind == kThreadStart && input.tid != target_.pid) {
    credit_until_ns_ = std::min(std::max(credit_until_ns_, input.time) + os::kMillisecond,
                                input.time + 2 * kCreditNs);
    ++workers_;
    add(input.tid, input.time, stream);
  } else if (input.kind == kThreadExit && input.tid != target_.pid) {
    known_.erase(input.tid);
  } else if (input.kind == kRecordLossEnd || input.kind == kThinning) {
    is_exact_ = false;
    probe_.reset();
    must_look_ = must_look_ || input.kind == kRecordLossEnd;
    std::erase_if(known_, [&](uint32_t tid) {
      return must_look_ && !in_batch_.contains(tid) && !tracer_->follows(tid);
    });
  }
}

// Reading the totals interrupts each thread that is running, so it is done only when it can help.
void ThreadFollower::probe() {
  if (!tracer_ || !target_.plan->layout.faults || !waiting_.empty() || tracer_->thins_faults())
    return;
  const uint64_t now = os::now_ns();
  if (now < next_probe_ns_ || (in_batch_.empty() ? is_exact_ : !is_exact_)) return;
  const std::optional<uint64_t> faults = records_.read_faults();
  if (faults) probe_ = {now, os::now_ns(), *faults};
  next_probe_ns_ = now + (in_batch_.empty() ? 20 * os::kMillisecond : 0);
}

void ThreadFollower::settle(uint64_t now) {
  const std::optional<Probe> probe = std::exchange(probe_, std::nullopt);
  const bool is_quiet = probe && probe->is_quiet && refused_.empty();
  const bool could_be_exact = is_exact_ && target_.plan->layout.faults && !tracer_->thins_faults();
  if (!is_quiet && !in_batch_.empty() && now < batch_deadline_ns_ &&
      (could_be_exact || !waiting_.empty()))
    return pace_.drain_by(now);

  std::optional<uint64_t> faults;
  if (is_quiet) {
    const uint64_t unrecorded = probe->faults - recorded_faults_;  // modulo 2^64
    const uint64_t rise = unrecorded - std::exchange(unrecorded_faults_, unrecorded);
    if (std::exchange(is_exact_, true) && rise < INT64_MAX) faults = rise;
  }
  if (in_batch_.empty()) return;
  is_exact_ = is_quiet;
  if (!is_quiet) next_probe_ns_ = now + 20 * os::kMillisecond;
  target_.profile.timeline()
      .record_stream(kSettlements)
      .push(profile::Input::late_settled(batch_end_ns_ + 1, faults));
  in_batch_.clear();
  for (const Waiting& thread : waiting_) in_batch_.insert(thread.tid);
  batch_deadline_ns_ = now + 50 * os::kMillisecond;
}

void ThreadFollower::follow(Waiting thread, Outcome& outcome) {
  const uint32_t tid = thread.tid;
  uint64_t before = os::now_ns();
  const auto verify = [&] {
    const bool is_owners = target_.is_owners(tid);
    before = os::now_ns();
    return is_owners;
  };
  const Result<bool> runs = tracer_->follows(tid)              ? false
                            : os::has_thread(target_.pid, tid) ? tracer_->follow(tid, verify)
                                                               : fail_errno("it has ended", ESRCH);
  if (!runs && runs.error().code != ESRCH) {
    target_.threads[tid].lacked_records = runs.error().message;
    return refused_.push_back({tid, before});
  }
  profile::Timeline::Stream& stream = target_.profile.timeline().daemon_stream();
  if (runs.value_or(false)) stream.push({before, tid, profile::InputKind::kSwitchIn});
  stream.push({batch_end_ns_ = os::now_ns(), tid, profile::InputKind::kLateEnd});
  in_batch_.insert(tid);
  (runs ? outcome.followed : outcome.ended).push_back(tid);
  if (!runs && tid != target_.pid) known_.erase(tid);
  missed_workers_ += !runs && !target_.threads[tid].marks;
  must_look_ = true;
}

void ThreadFollower::follow_now(uint32_t tid) {
  if (!tracer_ || tracer_->follows(tid)) return;
  add(tid, os::now_ns(), target_.profile.timeline().daemon_stream());
  Outcome outcome;
  const auto is_it = [&](const Waiting& thread) { return thread.tid == tid; };
  if (std::erase_if(waiting_, is_it) + std::erase_if(refused_, is_it)) follow({tid, 0}, outcome);
}

ThreadFollower::Outcome ThreadFollower::update(os::Deadline deadline) {
  // Opening the events of a thread that is about to end would only hold it up.
  constexpr uint64_t kAgeInChurnNs = 2 * os::kMillisecond;
  Outcome outcome;
  if (!tracer_) return outcome;
  const uint64_t now = os::now_ns();
  if (probe_) settle(now);
  const bool churns = is_churning(now);
  if (churns) pace_.note_churn();
  while (!refused_.empty() && refused_.front().since_ns + os::kSecond < now) {
    waiting_.push_back(refused_.front());
    refused_.pop_front();
  }
  while (!waiting_.empty() && !(churns && waiting_.front().since_ns + kAgeInChurnNs > now)) {
    const Waiting next = waiting_.front();
    waiting_.pop_front();
    follow(next, outcome);
    if (deadline.has_passed()) break;
  }
  if (must_look_ && (waiting_.empty() || churns)) {
    must_look_ = false;
    if (os::thread_count(target_.pid) > known_.size()) look_for_threads();
  }
  settle(now);
  if (!churns && (!waiting_.empty() || (!outcome.followed.empty() && !in_batch_.empty())))
    pace_.wake();
  return outcome;
}

void ThreadFollower::note_marking(uint32_t tid) {
  is_exact_ = is_exact_ && !in_batch_.contains(tid);
  --workers_;
  missed_workers_ -= !knows(tid) && missed_workers_ > 0;
}

// A pool that starts once has cost only its first call, whose row says so.
void ThreadFollower::describe(v1::Process& out) const {
  constexpr int64_t kMoreThanPools = 1000;
  if (target_.has_markers && target_.plan->options.follow_workers &&
      (missed_workers_ > 0 || workers_ >= kMoreThanPools))
    add_caveat(out, profile::Caveat::Kind::kLateThreads);
}

}  // namespace opstat::daemon
