#include "daemon/processes/ring_set.h"

#include "daemon/loop/log.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {

Result<RingSet::Grant> RingSet::open_session(std::shared_ptr<Session>& session,
                                             const FindOwner& find_owner) {
  if (broken_) return fail("it has broken the protocol");
  // Its rings keep it, so it takes a place like one of them.
  const auto lease = account_.take(Resource::kThreads);
  if (!lease) return fail(lease.error());
  auto memory = os::SharedMemory::create("opstat-session", Session::kBytes);
  if (!memory) return fail(Error{memory.error().message, EAGAIN});
  drain_now();  // what is left of an earlier one
  const auto kept = std::make_shared<std::pair<Lease, Session>>(
      *lease, Session(std::move(memory->mapping), target_.profile.names()));
  session = std::shared_ptr<Session>(kept, &kept->second);
  if (!clock_.uses_cpu_counter()) ticks_ahead_ = os::clock_offset_of(target_.pid);
  Link& link = links_.emplace_back(Link{session, std::nullopt});
  Grant grant{std::move(memory->fd), std::nullopt};
  if (!find_owner) return grant;

  const auto take_over = [this, find_owner](RingReader& ring, uint32_t own_tid, uint64_t time) {
    if (pooled_ring_of(ring.tid()).get() == &ring) owners_.erase(ring.tid());
    const uint32_t tid = find_owner(own_tid, time);
    give_up_earlier_ring(tid, nullptr);
    owners_[tid] = ring.weak_from_this();
    return tid;
  };
  auto pool = RingPool::create(session, {.after_inferences = true,
                                         .account = &account_,
                                         .ticks_ahead = ticks_ahead_,
                                         .take_over = take_over});
  if (!pool) return grant;
  grant.pool = link.pool.emplace(std::move(*pool)).fd();
  link.pool->update();
  return grant;
}

void RingSet::close_session(const Session* session) {
  for (Link& link : links_) link.is_closed = link.is_closed || link.session.get() == session;
}

bool RingSet::has_open_session() const { return !std::ranges::all_of(links_, &Link::is_closed); }

void RingSet::for_each_session(const std::function<void(Session&)>& visit) const {
  for (const Link& link : links_) visit(*link.session);
}

RingSet::Ring RingSet::pooled_ring_of(uint32_t tid) const {
  const auto found = owners_.find(tid);
  return found == owners_.end() ? nullptr : found->second.lock();
}

// With no session, the thread has gone on to a pooled ring, whose reading is under way.
bool RingSet::give_up_earlier_ring(uint32_t tid, const Session* session) {
  const auto is_in_use = [&](const Ring& ring) {
    return !ring->is_retired() && std::ranges::any_of(links_, [&](const Link& link) {
      return link.session.get() == ring->session() && ring->session() != session && !link.is_closed;
    });
  };
  bool resumes = false;
  for (const Ring& ring : {has(tid) ? rings_.at(tid) : nullptr, pooled_ring_of(tid)}) {
    if (!ring) continue;
    if (session) read_all(*ring);
    if (ring->tid() != tid) continue;  // another thread has it by now
    resumes =
        resumes || (ring->is_retired() && ring->has_been_read() && ring->session() == session);
    if (!ring->is_pooled()) rings_.erase(tid);
    if (is_in_use(ring)) {
      ring->use_own_stream();
      if (!ring->is_pooled()) of_other_links_.emplace(tid, ring);
    } else if (ring->is_pooled()) {
      owners_.erase(tid);
      if (ring->is_retired() && ring->session() == session) ring->discard();
      for (Link& link : links_) {
        if (link.pool && ring->is_retired())
          std::erase_if(link.pool->rings, [&](const auto& each) { return each.second == ring; });
      }
    } else if (!session) {
      ended_.push_back(ring);
    }
  }
  return resumes;
}

Result<os::Fd> RingSet::add(RingReader::Setup setup, const std::shared_ptr<Session>& session) {
  const uint32_t tid = setup.tid;
  const bool replaces = bytes_of(tid) > 0 && rings_.at(tid)->session() == session.get();
  const auto thread = replaces ? rings_.at(tid)->thread_lease() : account_.take(Resource::kThreads);
  const auto room = thread.and_then(
      [&](const Lease&) { return account_.take(Resource::kRingMemory, setup.bytes); });
  if (!room) return fail(room.error());
  auto memory = os::SharedMemory::create("opstat-ring", RingReader::memory_bytes(setup.bytes));
  if (!memory) return fail(memory.error());
  setup.account = &account_;
  setup.ticks_ahead = ticks_ahead_;
  setup.thread_lease = *thread;
  setup.memory_lease = *room;
  setup.resumes = give_up_earlier_ring(tid, session.get());
  rings_[tid] = std::make_shared<RingReader>(std::move(memory->mapping), session, std::move(setup));
  for (Link& link : links_) {
    if (link.pool) link.pool->update();
  }
  return std::move(memory->fd);
}

void RingSet::add_ringless(uint32_t tid) {
  Ring& ring = rings_[tid];
  if (const Ring pooled = pooled_ring_of(tid); pooled && pooled->is_retired()) read_all(*pooled);
  if (ring && ring->is_retired()) read_all(*std::exchange(ring, nullptr));
  target_.profile.timeline().thread_stream(tid).push({0, tid, profile::InputKind::kGap});
}

void RingSet::remove(uint32_t tid) {
  if (auto entry = rings_.extract(tid); entry && entry.mapped()) ended_.push_back(entry.mapped());
  while (auto entry = of_other_links_.extract(tid)) ended_.push_back(entry.mapped());
  if (owners_.erase(tid)) target_.profile.timeline().expect_nothing(tid);
}

void RingSet::retire(uint32_t tid) {
  const Ring ring = bytes_of(tid) ? rings_.at(tid) : pooled_ring_of(tid);
  if (!ring) return;
  if (!ring->is_pooled()) read_all(*ring);
  ring->retire();
}

void RingSet::retire_all(bool pooled_too) {
  drain_now();
  for_each_ring([&](const Ring& ring) {
    if (pooled_too || !ring->is_pooled()) ring->retire();
  });
}

void RingSet::note_recorded(uint32_t tid) {
  if (const Ring ring = pooled_ring_of(tid)) ring->note_recorded();
}

// Each takes about 15 microseconds.
void RingSet::unmap(std::vector<Ring> rings) {
  constexpr size_t kMostAtOnce = 64;
  if (rings.size() > kMostAtOnce)
    background_.discard(std::make_shared<std::vector<Ring>>(std::move(rings)));
}

void RingSet::close() {
  std::vector<Ring> all;
  for_each_ring([&](const Ring& ring) { all.push_back(ring); });
  links_.clear();
  rings_.clear();
  of_other_links_.clear();
  ended_.clear();
  unread_.reset();
  unmap(std::move(all));
}

std::vector<uint32_t> RingSet::threads() const {
  std::vector<uint32_t> tids;
  for (const auto& [tid, ring] : rings_) tids.push_back(tid);
  for (const auto& [tid, ring] : owners_) tids.push_back(tid);
  return tids;
}

void RingSet::for_each_ring(const std::function<void(const Ring&)>& visit) const {
  for (const Ring& ring : ended_) visit(ring);
  for (const auto& [tid, ring] : of_other_links_) visit(ring);
  for (const auto& [tid, ring] : rings_) {
    if (ring) visit(ring);
  }
  for (const Link& link : links_) {
    if (!link.pool) continue;
    for (const auto& [place, ring] : link.pool->rings) visit(ring);
  }
}

// Returns whether it has markers to read.
bool RingSet::look_at(RingReader& ring, uint64_t now) {
  if (broken_) return false;
  const auto seen = ring.look(now);
  if (!seen) {
    stop_hearing(seen.error());
    return false;
  }
  pace_.note_fullness(seen->fullness);
  if (seen->lost_calls) target_.profile.add_lost_calls(seen->lost_calls);
  return ring.has_more();
}

void RingSet::read_some(RingReader& ring, uint64_t complete_until, os::Deadline deadline) {
  const auto read = ring.read_some(clock_, target_.profile.timeline(), complete_until, deadline);
  if (!read) stop_hearing(read.error());
  if (!ring.is_pooled()) target_.threads[ring.tid()].read_by = ring.read_by();
}

void RingSet::read_all(RingReader& ring) {
  look_at(ring, os::now_ns());
  while (ring.has_more() && !broken_) read_some(ring, UINT64_MAX, {});
}

void RingSet::drain_now() {
  std::vector<Ring> all;
  for (Link& link : links_) {
    if (link.pool) link.pool->update();
  }
  for_each_ring([&](const Ring& ring) { all.push_back(ring); });
  for (const Ring& ring : all) read_all(*ring);
}

bool RingSet::drain(uint64_t complete_until, os::Deadline deadline) {
  if (!unread_) {
    const uint64_t now = os::now_ns();
    for (Link& link : links_) {
      if (link.pool) link.pool->update();
    }
    unread_.emplace();
    ended_in_drain_ = ended_.size();
    for_each_ring([&](const Ring& ring) {
      if (look_at(*ring, now)) unread_->push_back(ring);
    });
  }
  // The one that is furthest behind goes on, so that few markers wait and those stay in the cache.
  constexpr size_t kWorthAttributing = 2048;
  std::vector<Ring>& unread = *unread_;
  const auto is_ahead = [](const Ring& a, const Ring& b) {
    return a->read_until() > b->read_until();
  };
  std::ranges::make_heap(unread, is_ahead);
  for (uint64_t bytes = 0; !unread.empty() && !broken_;) {
    if (bytes >= kWorthAttributing * sizeof(opstat_marker) || deadline.has_passed()) {
      const bool is_done =
          target_.profile.advance(complete_until, unread[0]->read_until(), deadline);
      if (!is_done || (bytes > 0 && deadline.has_passed())) return false;
      bytes = 0;
    }
    std::ranges::pop_heap(unread, is_ahead);
    RingReader& ring = *unread.back();
    const uint64_t before = ring.bytes_read();
    read_some(ring, complete_until, deadline);
    bytes += ring.bytes_read() - before + 1;
    ring.has_more() ? void(std::ranges::push_heap(unread, is_ahead)) : unread.pop_back();
  }
  return finish_drain(deadline);
}

bool RingSet::finish_drain(os::Deadline deadline) {
  no_room_.reset();
  for (Link& link : links_) {
    if (broken_) break;
    const auto read = link.session->read_catalog(deadline);
    if (!read) stop_hearing(read.error());
    if (read && !*read) return false;
    if (const uint64_t lost = link.session->take_lost_calls()) target_.profile.add_lost_calls(lost);
    catalog_overflowed_ = catalog_overflowed_ || link.session->catalog_overflowed();
    if (link.pool && !link.pool->room()) no_room_ = link.pool->room().error();
  }
  const auto read_out = ended_.begin() + static_cast<ptrdiff_t>(ended_in_drain_);
  for (const Ring& ring : std::span(ended_.begin(), read_out))
    target_.profile.timeline().expect_nothing(ring->tid());
  unread_.reset();
  unmap({std::move_iterator(ended_.begin()), std::move_iterator(read_out)});
  ended_.erase(ended_.begin(), read_out);
  links_.remove_if([&](const Link& link) {
    const auto is_owned = [&](const auto& each) {
      return pooled_ring_of(each.second->tid()) == each.second;
    };
    return link.is_closed && &link != &links_.back() &&
           !(link.pool && std::ranges::any_of(link.pool->rings, is_owned));
  });
  return true;
}

void RingSet::describe(profile::EventMask /*available*/, v1::Process& out) const {
  using enum profile::Caveat::Kind;
  if (catalog_overflowed_) add_caveat(out, kCatalogFull);
  if (no_room_) add_caveat(out, kUnreadRings, no_room_->message);
  if (broken_) add_caveat(out, kBrokenProtocol, broken_->message);
}

void RingSet::stop_hearing(const Error& error) {
  broken_ = error;
  log::warn(fmt::format("process {} is no longer heard: {}", target_.pid, error.message));
  for (const uint32_t tid : threads())
    target_.profile.timeline().thread_stream(tid).push({0, tid, profile::InputKind::kGap});
}

}  // namespace opstat::daemon
