// The rings of all the marking threads of one process, and the sessions that they share.
//
// A process has one session at a time, unless it has loaded a library with the first released
// header after it has made a small catalog. A thread may then write two rings.
#pragma once

#include <list>

#include "daemon/counters/count_source.h"
#include "daemon/counters/pace.h"
#include "daemon/counters/target.h"
#include "daemon/loop/background.h"
#include "daemon/markers/ring_pool.h"

namespace opstat::daemon {

class RingSet final : public CountSource {
 public:
  // What a process gets in its welcome.
  struct Grant {
    os::Fd session;
    std::optional<int> pool;
  };
  // Takes the id that a thread knows itself by, and when it took a pooled ring.
  using FindOwner = std::function<uint32_t(uint32_t own_tid, uint64_t time)>;

  RingSet(const TickClock& clock, Background& background, Account& account, Target& target,
          Pace& pace)
      : clock_(clock), background_(background), account_(account), target_(target), pace_(pace) {}

  // Without `find_owner` it has no pool.
  Result<Grant> open_session(std::shared_ptr<Session>& session, const FindOwner& find_owner);
  // The program's link is closed. It may still write to the rings for a while.
  void close_session(const Session* session);
  bool has_open_session() const;
  void for_each_session(const std::function<void(Session&)>& visit) const;

  // Gives a thread a ring, in the place of any that it had. Returns its memory.
  Result<os::Fd> add(RingReader::Setup setup, const std::shared_ptr<Session>& session);
  void add_ringless(uint32_t tid);
  // What is still in its ring is read by the next drain.
  void remove(uint32_t tid);
  // Tells threads to ask for a new ring. A pooled one has no readings, so it can often stay.
  void retire(uint32_t tid);
  void retire_all(bool pooled_too);
  // Tells a thread with a pooled ring that it need not report its usage.
  void note_recorded(uint32_t tid);
  void close() override;

  bool has(uint32_t tid) const { return rings_.contains(tid); }
  bool has_pooled(uint32_t tid) const { return pooled_ring_of(tid) != nullptr; }
  // Of the ring that it has asked for; 0 if it has none.
  size_t bytes_of(uint32_t tid) const {
    return has(tid) && rings_.at(tid) ? rings_.at(tid)->bytes() : 0;
  }
  size_t size() const { return rings_.size(); }
  std::vector<uint32_t> threads() const;

  // Moves the markers that the rings have now into the timeline, and attributes them on the way.
  // All else up to `complete_until` must be there already.
  bool drain(uint64_t complete_until, os::Deadline deadline) override;
  // The same at once, without attributing.
  void drain_now();
  void describe(profile::EventMask available, v1::Process& out) const override;

  // Whether the program has broken the protocol. It is then no longer heard.
  bool is_broken() const { return broken_.has_value(); }

 private:
  using Ring = std::shared_ptr<RingReader>;
  struct Link {
    std::shared_ptr<Session> session;
    std::optional<RingPool> pool;
    bool is_closed = false;
  };

  void for_each_ring(const std::function<void(const Ring&)>& visit) const;
  Ring pooled_ring_of(uint32_t tid) const;
  // Returns whether it was told to ask for another.
  bool give_up_earlier_ring(uint32_t tid, const Session* session);
  bool look_at(RingReader& ring, uint64_t now);
  void read_some(RingReader& ring, uint64_t complete_until, os::Deadline deadline);
  void read_all(RingReader& ring);
  bool finish_drain(os::Deadline deadline);
  void unmap(std::vector<Ring> rings);
  void stop_hearing(const Error& error);

  const TickClock& clock_;
  Background& background_;
  Account& account_;
  Target& target_;
  Pace& pace_;
  std::list<Link> links_;
  uint64_t ticks_ahead_ = 0;
  std::map<uint32_t, Ring> rings_;                        // none for a thread that has got none
  std::multimap<uint32_t, Ring> of_other_links_;          // than the one that it has last asked by
  std::map<uint32_t, std::weak_ptr<RingReader>> owners_;  // of pooled rings
  std::vector<Ring> ended_;
  std::optional<std::vector<Ring>> unread_;  // in a drain that is under way
  size_t ended_in_drain_ = 0;
  std::optional<Error> broken_;
  std::optional<Error> no_room_;
  bool catalog_overflowed_ = false;
};

}  // namespace opstat::daemon
