#pragma once

#include <functional>
#include <vector>

#include "collectors/request/request.h"
#include "os/fd.h"

namespace opstat::collectors {

// Whether descriptors or memory have run out, or a user's share of them.
inline bool is_shortage(const Error& error) {
  return error.code == ENOMEM || error.code == EMFILE || error.code == ENFILE ||
         error.code == EAGAIN;
}

// Whether the kernel or a container's filter lets the daemon count nothing at all.
inline bool is_refusal(const Error& error) {
  return error.code == EPERM || error.code == EACCES || error.code == ENOSYS;
}

// Whoever may call perf_event_open for us. An error's message is a cause and its remedy.
class EventOpener {
 public:
  virtual ~EventOpener() = default;
  virtual Result<os::Fd> open(const OpenRequest& request, int group_leader) = 0;
  // Leave to lock so much memory for a ring, for as long as the result lives.
  virtual Result<std::shared_ptr<void>> lock_memory(size_t bytes) = 0;
};

void enable(const os::Fd& event);
// Of one that has a ring: whether its thread has ended.
bool has_hung_up(int event);
// As its samples and records have it.
uint64_t id_of_event(int event);

// What to open when only the records or the time are of interest, and what for faults too.
EventCode idle_or_faults(bool faults);

}  // namespace opstat::collectors
