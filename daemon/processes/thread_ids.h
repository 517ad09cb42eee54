// Turns the id that a thread in a container knows itself by into the daemon's id for it.
//
// /proc tells that only while the thread lives, and one that takes a pooled ring does not wait. So
// this asks as soon as a thread starts. One that has ended by then has no records either, and so it
// does not matter which of such threads gets which id.
#pragma once

#include <deque>

#include "os/procfs.h"

namespace opstat::daemon {

class ThreadIds {
 public:
  explicit ThreadIds(uint32_t pid) : pid_(pid), is_contained_(os::ids_of(pid).size() > 1) {}

  bool is_contained() const { return is_contained_; }

  void note_start(uint32_t tid, uint64_t time) {
    constexpr size_t kMostRecent = 4096;
    if (!is_contained_) return;
    if (recent_.size() == kMostRecent) recent_.pop_back();
    const std::vector<uint32_t> ids = os::ids_of(tid);
    recent_.push_front({tid, ids.empty() ? 0 : ids.back(), time});
  }

  // Of the thread that had this id at that time.
  std::optional<uint32_t> find(uint32_t own_tid, uint64_t time) {
    if (!is_contained_) return own_tid;
    const auto latest_with = [&](uint32_t id) {
      return std::ranges::find_if(recent_, [&](const Started& thread) {
        return thread.own_tid == id && thread.time <= time;
      });
    };
    auto found = latest_with(own_tid);
    if (found != recent_.end()) return found->tid;
    if (const auto living = os::find_thread(pid_, own_tid)) return living;
    found = latest_with(0);
    if (found == recent_.end()) return std::nullopt;
    found->own_tid = own_tid;
    return found->tid;
  }

 private:
  struct Started {
    uint32_t tid = 0;
    uint32_t own_tid = 0;  // 0 if it had ended
    uint64_t time = 0;
  };

  uint32_t pid_;
  bool is_contained_;
  std::deque<Started> recent_;  // the latest first
};

}  // namespace opstat::daemon
