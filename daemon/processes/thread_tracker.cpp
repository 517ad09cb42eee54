#include "daemon/processes/thread_tracker.h"

#include "os/clock.h"

namespace opstat::daemon {
namespace {

constexpr size_t kNamesInStep = 64;

}  // namespace

bool ThreadTracker::reads_at_markers() const {
  return target_.plan->has_groups() && target_.plan->options.mode == Mode::kExact;
}

// A thread that asks waits for some tenths of a millisecond, and has its counters from its first
// marker on. That is the price of exact mode. But where an op starts its own helpers, their wait
// would be in the op's time.
uint32_t ThreadTracker::new_threads_flags() const {
  constexpr uint32_t kAllAsk = OPSTAT_CALLERS_ASK | OPSTAT_HELPERS_ASK;
  const Plan& plan = *target_.plan;
  const bool come_and_go = ended_marking_threads_ >= 4;
  uint32_t flags = follower_.is_active() && (plan.layout.faults || plan.layout.cpu_time)
                       ? OPSTAT_REPORT_USAGE
                       : 0;
  if (plan.layout.by_accounts) flags |= OPSTAT_KEEP_ACCOUNTS;
  // Its inherited records would have another id than its markers, which may not be known in time.
  if ((!plan.records && !plan.is_refused()) || (ids_.is_contained() && !follower_.is_active()))
    flags |= kAllAsk;
  if (reads_at_markers()) flags |= OPSTAT_CALLERS_ASK;
  // Software events are not sampled but recorded, so none of theirs should be missed either.
  const bool is_exact =
      reads_at_markers() || plan.layout.group != groups_.counters().hardware_events();
  return flags | (is_exact && !come_and_go ? kAllAsk : 0);
}

uint32_t ThreadTracker::find_owner(uint32_t own_tid, uint64_t time) {
  constexpr uint32_t kNoThreadsId = 1 << 22;  // Linux's are below
  const uint32_t tid =
      std::clamp(ids_.find(own_tid, time).value_or(kNoThreadsId + own_tid), 1U, 2 * kNoThreadsId);
  target_.threads[tid].marks = true;
  target_.profile.expect_markers(tid);
  follower_.note_marking(tid);
  if (reads_at_markers()) without_counters_.emplace_back(tid, time);
  claimed_.push_back(tid);
  pace_.drain_by(time);
  return tid;
}

void ThreadTracker::give_counters_to_lasting_threads() {
  constexpr uint64_t kLastingNs = 100 * os::kMillisecond;
  while (!without_counters_.empty() &&
         without_counters_.front().second + kLastingNs < os::now_ns()) {
    const uint32_t tid = without_counters_.front().first;
    if (reads_at_markers() && rings_.has_pooled(tid)) rings_.retire(tid);
    without_counters_.pop_front();
  }
}

// A thread that has no records has no record of its end either. Nor has one that a program has only
// made up, and those must not pile up.
void ThreadTracker::follow_new_threads(os::Deadline deadline) {
  const auto end_now = [&](uint32_t tid) {
    end({os::now_ns(), tid, profile::InputKind::kThreadExit},
        target_.profile.timeline().daemon_stream());
  };
  const ThreadFollower::Outcome outcome = follower_.update(deadline);
  for (const uint32_t tid : outcome.ended) end_now(tid);
  for (const uint32_t tid : outcome.followed) {
    rings_.note_recorded(tid);
    new_threads_.push_back(tid);
  }
  for (const uint32_t tid : std::exchange(claimed_, {})) {
    if (follower_.has_records_of(tid)) rings_.note_recorded(tid);
    const bool has_ring = rings_.has_pooled(tid) || rings_.has(tid);
    if (follower_.knows(tid) || (has_ring && os::has_thread(target_.pid, tid))) continue;
    rings_.remove(tid);
    ++ended_marking_threads_;
    target_.profile.timeline().daemon_stream().push(
        {os::now_ns(), tid, profile::InputKind::kThreadExit});
  }
}

Result<ThreadTracker::Grant> ThreadTracker::attach(const opstat_hello& hello, uid_t peer,
                                                   const std::shared_ptr<Session>& session) {
  constexpr size_t kMostThreads = 8192;
  const Plan& plan = *target_.plan;
  const auto tid = os::find_thread(target_.pid, hello.tid);
  if (!tid || rings_.is_broken()) return fail("it is not to be counted");
  if (rings_.size() >= kMostThreads && !rings_.has(*tid))
    return fail("opstat follows at most {} threads of a process at once", kMostThreads);
  target_.threads[*tid].marks = true;
  target_.threads[*tid].lacks_ring.reset();
  // The link may have outlived a set-uid exec, in another process's hands.
  const auto may_read = [&] {
    return !plan.options.keeps_counters && (peer == 0 || os::who_may_inspect(*tid) == peer);
  };
  follower_.follow_now(*tid);
  groups_.open(*tid, may_read());
  if (plan.has_groups() && !target_.is_owners(*tid))
    target_.threads[*tid].lacks_counters =
        "the process is closed to the user who started counting it";
  target_.profile.expect_markers(*tid);
  size_t bytes = rings_.bytes_of(*tid);
  if (!bytes) bytes = first_ring_bytes(account_, rings_given_++, launched_);
  Grant grant{{}, bytes, may_read() ? groups_.counters().fds(*tid) : std::vector<int>()};
  auto ring = rings_.add({.tid = *tid,
                          .bytes = bytes,
                          .groups = grant.counters.empty() ? nullptr : &plan.groups,
                          .after_inferences = hello.iterations != 0,
                          .spare_bytes = spare_ring_bytes(account_, bytes, launched_)},
                         session);
  if (!ring) return fail(ring.error());
  grant.ring = std::move(*ring);
  // With no records of exits, threads that come and go fast would pile up between two scans.
  must_rescan_ = must_rescan_ || (!plan.records && rings_given_ % 256 == 0);
  return grant;
}

void ThreadTracker::note_ringless(uint32_t own_tid, const std::string& why) {
  // If it has ended since, only a thread of the same pid namespace can still be told by its id.
  const uint32_t tid = os::find_thread(target_.pid, own_tid).value_or(own_tid);
  ThreadFacts& facts = target_.threads[tid];
  if (target_.threads.size() >= ThreadList::kMostListed) return;
  facts.marks = true;
  facts.lacks_ring = why;
  target_.profile.expect_markers(tid);
  rings_.add_ringless(tid);
  must_rescan_ = true;
}

void ThreadTracker::note_start(uint32_t tid, uint64_t time) {
  target_.threads[tid];
  if (follower_.is_active()) return ids_.note_start(tid, time);
  if (target_.plan->has_groups()) new_threads_.push_back(tid);
}

void ThreadTracker::open_all_groups() {
  if (!target_.plan->has_groups()) return;
  std::ranges::copy(os::threads_of(target_.pid), std::back_inserter(new_threads_));
}

void ThreadTracker::name_all() {
  must_list_unnamed_ = true;
  os::thread_count(target_.pid) <= kNamesInStep ? name_some() : pace_.wake();
}

void ThreadTracker::name_some() {
  if (std::exchange(must_list_unnamed_, false)) {
    unnamed_ = os::threads_of(target_.pid);
    std::erase(unnamed_, target_.pid);
  }
  for (size_t left = kNamesInStep; left > 0 && !unnamed_.empty(); --left, unnamed_.pop_back()) {
    if (const auto stat = os::task_stat(target_.pid, unnamed_.back()))
      target_.threads[unnamed_.back()].name = stat->name;
  }
  if (!unnamed_.empty()) pace_.wake();
}

void ThreadTracker::note_lost_records() {
  must_rescan_ = true;
  open_all_groups();
}

void ThreadTracker::end(const profile::Input& exit, profile::Timeline::Stream& stream) {
  ended_marking_threads_ += rings_.has(exit.tid);
  rings_.remove(exit.tid);
  const std::optional<profile::Reading> last = groups_.counters().end_thread(exit.tid, exit.time);
  stream.push(exit, last ? &*last : nullptr);
}

std::set<uint32_t> ThreadTracker::followed() const {
  const std::vector<uint32_t> counted = groups_.counters().threads();
  std::set<uint32_t> tids(counted.begin(), counted.end());
  for (const uint32_t tid : rings_.threads()) tids.insert(tid);
  return tids;
}

// They take up to a second to come for a ring without readings. Until then theirs are ignored.
void ThreadTracker::sample_grown_threads() {
  for (const uint32_t tid : groups_.counters().stop_grown_threads()) {
    rings_.retire(tid);
    groups_.counters().hand_over(tid, os::now_ns());
    groups_.open(tid, false);
  }
}

bool ThreadTracker::update(bool may_open, os::Deadline deadline) {
  name_some();
  sample_grown_threads();
  follow_new_threads(deadline);
  give_counters_to_lasting_threads();
  if (!may_open || !target_.plan->has_groups()) new_threads_.clear();
  while (!new_threads_.empty()) {
    groups_.open(new_threads_.front(), false);
    new_threads_.pop_front();
    if (deadline.has_passed()) break;
  }
  if (!new_threads_.empty()) pace_.wake();
  if (!must_rescan_ && (target_.plan->records || os::now_ns() <= rescanned_ns_ + os::kSecond))
    return false;
  must_rescan_ = false;
  rescanned_ns_ = os::now_ns();
  for (const uint32_t tid : followed()) {
    if (os::has_thread(target_.pid, tid)) continue;
    end({os::now_ns(), tid, profile::InputKind::kThreadExit},
        target_.profile.timeline().daemon_stream());
  }
  return true;
}

void ThreadTracker::end_all(uint64_t now) {
  for (const uint32_t tid : followed())
    end({now, tid, profile::InputKind::kThreadExit}, target_.profile.timeline().daemon_stream());
}

}  // namespace opstat::daemon
