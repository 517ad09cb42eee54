// The process that a source of counts works on, and what all its sources share.
#pragma once

#include <memory>

#include "daemon/counters/plan.h"
#include "daemon/counters/thread_list.h"
#include "os/procfs.h"
#include "profile/report/profile.h"

namespace opstat::daemon {

struct Target {
  // The broker opens any thread's events, so this is asked after each open and before any use.
  bool is_owners(uint32_t tid) const {
    return os::has_thread(pid, tid) && (owner == 0 || os::who_may_inspect(tid) == owner);
  }

  uint32_t pid = 0;
  uid_t owner = 0;
  std::shared_ptr<const Plan> plan;
  profile::Profile& profile;
  ThreadList threads{};
  bool has_markers = false;
};

}  // namespace opstat::daemon
