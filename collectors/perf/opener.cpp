#include "collectors/perf/opener.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>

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

}  // namespace opstat::collectors
