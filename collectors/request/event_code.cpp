#include "collectors/request/event_code.h"

#include <linux/perf_event.h>

namespace opstat::collectors {

bool EventCode::is_hardware() const {
  return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_BREAKPOINT;
}

bool EventCode::is_frequent() const {
  return is_hardware() || (type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK);
}

bool EventCode::is_page_faults() const {
  return type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_PAGE_FAULTS && !counts_kernel();
}

bool EventCode::is_task_clock() const {
  return type == PERF_TYPE_SOFTWARE && config == PERF_COUNT_SW_TASK_CLOCK;
}

}  // namespace opstat::collectors
