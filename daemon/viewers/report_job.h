#pragma once

#include <deque>

#include "collectors/symbols/naming.h"
#include "opstat/v1/report.pb.h"

namespace opstat::daemon {

// A report in the making. The counting thread takes all its steps, and drains the rings between
// them. Then another thread has its code named.
struct ReportJob {
  // Returns whether there are more.
  bool take_step() {
    steps.front()();
    steps.pop_front();
    return !steps.empty();
  }

  std::deque<std::function<void()>> steps;
  v1::Report report;
  collectors::Naming naming;
  uint64_t now = 0;          // what the latest step has caught up to
  bool any_running = false;  // of its processes
};

}  // namespace opstat::daemon
