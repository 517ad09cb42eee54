// The rings of all the marking threads of one process, and the session that they share.
#pragma once

#include <map>
#include <optional>

#include "daemon/counters/count_source.h"
#include "daemon/counters/thread_list.h"
#include "daemon/markers/ring_reader.h"
#include "profile/report/profile.h"

namespace opstat::daemon {

class RingSet final : public CountSource {
 public:
  RingSet(const TickClock& clock, Account& account, profile::Profile& profile, ThreadList& threads,
          uint32_t pid)
      : clock_(clock), account_(account), profile_(profile), threads_(threads), pid_(pid) {}

  Result<os::Fd> open_session(std::shared_ptr<Session>& session);
  // The latest, if there is one.
  Session* session() const { return session_.get(); }

  // Gives a thread a ring, in the place of any that it had. Returns its memory.
  Result<os::Fd> add(RingReader::Setup setup, const std::shared_ptr<Session>& session);
  void add_ringless(uint32_t tid);
  // What is still in its ring is read by the next drain.
  void remove(uint32_t tid);
  void retire(uint32_t tid);
  void retire_all();
  void close() override { session_.reset(); }

  bool has(uint32_t tid) const { return rings_.contains(tid); }
  // Of its ring; 0 if it has none.
  size_t bytes_of(uint32_t tid) const {
    return has(tid) && rings_.at(tid) ? rings_.at(tid)->bytes() : 0;
  }
  size_t size() const { return rings_.size(); }
  std::vector<uint32_t> threads() const;

  // Moves the markers into the timeline, and returns how full the fullest ring was. On the way it
  // attributes them, if all else up to `complete_until` is there already.
  double drain(uint64_t complete_until) override;
  // The same, without attributing.
  void drain() { drain(0); }
  void describe(profile::EventMask available, v1::Process& out) const override;

  // Whether the program has broken the protocol. It is then no longer heard.
  bool is_broken() const { return broken_.has_value(); }

 private:
  void read_some(RingReader& ring);
  void stop_hearing(const Error& error);

  const TickClock& clock_;
  Account& account_;
  profile::Profile& profile_;
  ThreadList& threads_;
  uint32_t pid_;
  std::shared_ptr<Session> session_;
  uint64_t ticks_ahead_ = 0;
  std::map<uint32_t, std::optional<RingReader>> rings_;
  std::vector<RingReader> ended_;
  std::optional<Error> broken_;
  bool catalog_overflowed_ = false;
};

}  // namespace opstat::daemon
