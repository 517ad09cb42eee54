// A report in the making. The counting thread only takes a snapshot of each process, a few
// processes in each step. The thread that serves the report turns those into rows before it asks
// for more.
#pragma once

#include <deque>
#include <future>

#include "daemon/processes/process_description.h"

namespace opstat::daemon {

// Work that is left to a family's next round keeps a copy. Its waiter goes on when none is left.
using Hold = std::shared_ptr<void>;

class Waiter {
 public:
  Hold hold() {
    auto released = std::make_shared<std::promise<void>>();
    released_ = released->get_future();
    return {nullptr, [released](void*) { released->set_value(); }};
  }
  bool is_released() const {
    return released_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  void wait() const { released_.wait(); }

 private:
  std::future<void> released_;
};

struct ReportJob {
  // On the counting thread. Its snapshots are in `taken` once the hold is released.
  void take_step(const Hold& hold) {
    steps.front()(hold);
    steps.pop_front();
  }

  std::deque<std::function<void(const Hold&)>> steps;
  std::vector<ProcessSnapshot> taken;
  // Of the report's window, as far as the steps have come.
  uint64_t start_ns = UINT64_MAX;
  uint64_t end_ns = 0;
  bool any_running = false;  // of its processes
};

}  // namespace opstat::daemon
