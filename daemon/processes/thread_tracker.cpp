#include "daemon/processes/thread_tracker.h"

#include "os/clock.h"

namespace opstat::daemon {

Result<ThreadTracker::Grant> ThreadTracker::attach(const opstat_hello& hello, uid_t peer,
                                                   const std::shared_ptr<Session>& session) {
  constexpr size_t kMostThreads = 8192;
  const Plan& plan = *target_.plan;
  const auto tid = os::find_thread(target_.pid, hello.tid);
  if (!tid || rings_.is_broken()) return fail("it is not to be counted");
  if (rings_.size() >= kMostThreads && !rings_.has(*tid))
    return fail("opstat follows at most {} threads of a process at once", kMostThreads);
  target_.threads[*tid].marks = true;
  target_.threads[*tid].left_out.reset();
  // The link may have outlived a set-uid exec, in another process's hands.
  const auto may_read = [&] {
    return !plan.options.keeps_counters && (peer == 0 || os::who_may_inspect(*tid) == peer);
  };
  groups_.open(*tid, may_read());
  if (plan.has_groups() && !target_.is_owners(*tid))
    target_.threads[*tid].left_out = "the process is closed to the user who started counting it";
  target_.profile.expect_markers(*tid);
  size_t bytes = rings_.bytes_of(*tid);
  if (!bytes) bytes = first_ring_bytes(account_, rings_given_++, launched_);
  Grant grant{{}, bytes, may_read() ? groups_.counters().fds(*tid) : std::vector<int>()};
  auto ring = rings_.add(
      {*tid, bytes, grant.counters.empty() ? nullptr : &plan.groups, hello.iterations != 0},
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
  facts.left_out = why;
  target_.profile.expect_markers(tid);
  rings_.add_ringless(tid);
  must_rescan_ = true;
}

void ThreadTracker::note_start(uint32_t tid) {
  target_.threads[tid];
  new_threads_.push_back(tid);
}

void ThreadTracker::note_lost_records() {
  must_rescan_ = true;
  std::ranges::copy(os::threads_of(target_.pid), std::back_inserter(new_threads_));
}

void ThreadTracker::end(const profile::Input& exit, profile::Timeline::Stream& stream) {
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

bool ThreadTracker::update(bool may_open) {
  sample_grown_threads();
  for (const uint32_t tid : std::exchange(new_threads_, {})) {
    if (may_open) groups_.open(tid, false);
  }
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
