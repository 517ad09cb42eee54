#include "daemon/processes/ring_set.h"

#include "daemon/loop/log.h"
#include "os/clock.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {

using profile::InputKind;

Result<os::Fd> RingSet::open_session(std::shared_ptr<Session>& session) {
  if (broken_) return fail("it has broken the protocol");
  // Its rings keep it, so it takes a place like one of them.
  const auto lease = account_.take(Resource::kThreads);
  if (!lease) return fail(lease.error());
  auto memory = os::SharedMemory::create("opstat-session", Session::kBytes);
  if (!memory) return fail(memory.error());
  drain();  // what is left of an earlier one
  const auto kept = std::make_shared<std::pair<Lease, Session>>(
      *lease, Session(std::move(memory->mapping), profile_.names(), profile_.pause()));
  session = session_ = std::shared_ptr<Session>(kept, &kept->second);
  if (!clock_.uses_cpu_counter()) ticks_ahead_ = os::clock_offset_of(pid_);
  return std::move(memory->fd);
}

Result<os::Fd> RingSet::add(RingReader::Setup setup, const std::shared_ptr<Session>& session) {
  const bool replaces = bytes_of(setup.tid) > 0;
  const auto thread =
      replaces ? rings_.at(setup.tid)->thread_lease() : account_.take(Resource::kThreads);
  const auto room = thread.and_then(
      [&](const Lease&) { return account_.take(Resource::kRingMemory, setup.bytes); });
  if (!room) return fail(room.error());
  auto memory = os::SharedMemory::create("opstat-ring", RingReader::memory_bytes(setup.bytes));
  if (!memory) return fail(memory.error());
  std::optional<RingReader>& ring = rings_[setup.tid];
  if (ring) drain();
  setup.account = &account_;
  setup.ticks_ahead = ticks_ahead_;
  setup.thread_lease = *thread;
  setup.memory_lease = *room;
  setup.resumes = ring && ring->is_retired_from(session.get());
  ring.emplace(std::move(memory->mapping), session, std::move(setup));
  return std::move(memory->fd);
}

void RingSet::add_ringless(uint32_t tid) {
  std::optional<RingReader>& ring = rings_[tid];
  if (ring && ring->is_retired_from(session_.get())) {
    drain();
    ring.reset();
  }
  profile_.timeline().thread_stream(tid).push({0, tid, InputKind::kGap});
}

void RingSet::remove(uint32_t tid) {
  auto entry = rings_.extract(tid);
  if (entry && entry.mapped()) ended_.push_back(std::move(*entry.mapped()));
}

void RingSet::retire(uint32_t tid) {
  drain();
  if (bytes_of(tid)) rings_.at(tid)->retire();
}

void RingSet::retire_all() {
  drain();
  for (auto& [tid, ring] : rings_) {
    if (ring) ring->retire();
  }
}

std::vector<uint32_t> RingSet::threads() const {
  std::vector<uint32_t> tids;
  for (const auto& [tid, ring] : rings_) tids.push_back(tid);
  return tids;
}

double RingSet::drain(uint64_t complete_until) {
  const uint64_t now = os::now_ns();
  double fullest = 0;
  std::vector<RingReader*> unread;
  const auto look_at = [&](RingReader& ring) {
    if (broken_) return;
    const auto seen = ring.look(now);
    if (!seen) return stop_hearing(seen.error());
    fullest = std::max(fullest, seen->fullness);
    if (seen->lost_calls) profile_.add_lost_calls(seen->lost_calls);
    if (!ring.has_more()) return;
    threads_[ring.tid()].read_by = ring.read_by();
    read_some(ring);
    if (ring.has_more()) unread.push_back(&ring);
  };
  for (RingReader& ring : ended_) look_at(ring);
  for (auto& [tid, ring] : rings_) {
    if (ring) look_at(*ring);
  }
  // The one that is furthest behind goes on, so that few markers wait and those stay in the cache.
  while (!unread.empty() && !broken_) {
    const auto behind = std::min_element(unread.begin(), unread.end(), [](auto* a, auto* b) {
      return a->read_until() < b->read_until();
    });
    profile_.advance(complete_until, (*behind)->read_until());
    read_some(**behind);
    if (!(*behind)->has_more()) unread.erase(behind);
  }
  for (const RingReader& ring : ended_) profile_.timeline().expect_nothing(ring.tid());
  ended_.clear();

  if (session_ && !broken_) {
    if (const auto read = session_->read_catalog(); !read) stop_hearing(read.error());
    if (const uint64_t lost = session_->take_lost_calls()) profile_.add_lost_calls(lost);
    catalog_overflowed_ = session_->catalog_overflowed();
  }
  return fullest;
}

void RingSet::describe(profile::EventMask /*available*/, v1::Process& out) const {
  using enum profile::Caveat::Kind;
  if (catalog_overflowed_) add_caveat(out, kCatalogFull);
  if (broken_) add_caveat(out, kBrokenProtocol, broken_->message);
}

void RingSet::read_some(RingReader& ring) {
  if (const auto read = ring.read_some(clock_, profile_.timeline()); !read)
    stop_hearing(read.error());
  profile_.pause()();
}

void RingSet::stop_hearing(const Error& error) {
  broken_ = error;
  log::warn(fmt::format("process {} is no longer heard: {}", pid_, error.message));
  for (const auto& [tid, ring] : rings_) {
    if (ring) profile_.timeline().thread_stream(tid).push({0, tid, InputKind::kGap});
  }
}

}  // namespace opstat::daemon
