// Follows the threads of one process from their start to their end, and gives each its counters
// and, if it marks, its ring. A thread's two must change together, since its markers hold its
// readings.
#pragma once

#include <set>

#include "daemon/counters/group_source.h"
#include "daemon/counters/thread_follower.h"
#include "daemon/processes/ring_set.h"
#include "daemon/processes/thread_ids.h"

namespace opstat::daemon {

class ThreadTracker {
 public:
  // What a thread gets in its welcome.
  struct Grant {
    os::Fd ring;
    size_t ring_bytes = 0;
    std::vector<int> counters;
  };

  ThreadTracker(Target& target, GroupSource& groups, RingSet& rings, ThreadFollower& follower,
                Pace& pace, Account& account, bool launched)
      : target_(target),
        groups_(groups),
        rings_(rings),
        follower_(follower),
        pace_(pace),
        account_(account),
        launched_(launched) {}

  // The opstat_new_threads_flags that suit the plan.
  uint32_t new_threads_flags() const;
  // For a thread that has taken a pooled ring. Returns our id for it.
  uint32_t find_owner(uint32_t own_tid, uint64_t time);
  // For a thread that has come with markers. `peer` is the user at the other end of its link.
  Result<Grant> attach(const opstat_hello& hello, uid_t peer,
                       const std::shared_ptr<Session>& session);
  // For one that has come and got no ring. It has the id that it knows itself by.
  void note_ringless(uint32_t own_tid, const std::string& why);

  // What the kernel's records tell of threads. After some were lost, it looks in /proc.
  void note_start(uint32_t tid, uint64_t time);
  void end(const profile::Input& exit, profile::Timeline::Stream& stream);
  void note_exec() { must_rescan_ = true; }
  void note_lost_records();

  // Acts on all that. Returns whether it has looked in /proc for threads that have ended.
  bool update(bool may_open, os::Deadline deadline);
  bool has_threads_to_open() const {
    return !new_threads_.empty() || follower_.has_waiting_threads();
  }
  // Has the groups of all threads opened by the next updates.
  void open_all_groups();
  // The same for their names, which records tell of only when they change.
  void name_all();
  void end_all(uint64_t now);

 private:
  std::set<uint32_t> followed() const;
  void sample_grown_threads();
  void name_some();
  void follow_new_threads(os::Deadline deadline);
  void give_counters_to_lasting_threads();
  bool reads_at_markers() const;

  Target& target_;
  GroupSource& groups_;
  RingSet& rings_;
  ThreadFollower& follower_;
  Pace& pace_;
  Account& account_;
  bool launched_;
  ThreadIds ids_{target_.pid};
  std::deque<uint32_t> new_threads_;
  std::vector<uint32_t> unnamed_;
  bool must_list_unnamed_ = false;
  std::deque<std::pair<uint32_t, uint64_t>> without_counters_;  // each with since when
  std::vector<uint32_t> claimed_;  // the threads that have lately taken pooled rings
  size_t ended_marking_threads_ = 0;
  bool must_rescan_ = false;
  uint64_t rescanned_ns_ = 0;
  size_t rings_given_ = 0;
};

}  // namespace opstat::daemon
