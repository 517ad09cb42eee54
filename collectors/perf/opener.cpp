#include "collectors/perf/opener.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "os/procfs.h"

namespace opstat::collectors {

void enable(const os::Fd& event) { ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0); }

bool has_hung_up(int event) {
  pollfd state{event, 0, 0};
  return poll(&state, 1, 0) > 0;
}

uint64_t id_of_event(int event) {
  uint64_t id = 0;
  ioctl(event, PERF_EVENT_IOC_ID, &id);
  return id;
}

EventCode idle_or_faults(bool faults) {
  return {.type = PERF_TYPE_SOFTWARE,
          .config = faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_DUMMY};
}

Result<> open_for_threads(uint32_t pid, const std::function<Result<>(uint32_t tid)>& open,
                          const std::function<void()>& undo) {
  constexpr int kTries = 8;
  std::vector<uint32_t> tids = os::threads_of(pid);
  for (int tries = 1;; ++tries) {
    Result<> any = fail_errno("it ended before it could be counted", ESRCH);
    for (const uint32_t tid : tids) {
      Result<> opened = open(tid);
      if (opened) any = {};
      if (!opened && opened.error().code != ESRCH) return opened;
    }
    std::vector<uint32_t> now = os::threads_of(pid);
    std::sort(tids.begin(), tids.end());
    std::sort(now.begin(), now.end());
    if (tries == kTries || std::includes(tids.begin(), tids.end(), now.begin(), now.end())) {
      return any;
    }
    undo();
    tids = std::move(now);
  }
}

}  // namespace opstat::collectors
