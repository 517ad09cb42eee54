#include "daemon/attach/plan.h"

#include <algorithm>

#include "collectors/events/pmu.h"
#include "collectors/perf/group.h"

namespace opstat::daemon {

using collectors::Event;
using collectors::EventCode;

Plan Plan::make(const CountingOptions& options, collectors::EventOpener& opener, uint32_t tid,
                const std::string& no_records) {
  Plan plan{options, {}, {}, false, no_records};
  profile::EventLayout& layout = plan.layout;
  layout.count = options.events.size();
  collectors::Group trial(tid, false);
  for (size_t index = 0; index < layout.count; ++index) {
    Event& event = plan.options.events[index];
    if (options.off) event.unavailable = "counting is off (--mode off)";
    if (!event.unavailable.empty()) continue;
    if (no_records.empty() && event.code.is_page_faults() && !layout.faults) {
      layout.faults = index;
    } else if (no_records.empty() && event.code.is_task_clock() && !layout.cpu_time) {
      layout.cpu_time = index;
    } else if (const auto added = trial.add(opener, event.code)) {
      layout.group.push_back(index);
      plan.group.push_back(event.code);
    } else {
      event.unavailable = added.error().message;
    }
  }
  // On an Arm CPU with two kinds of core, a thread that migrates in the middle of mrs gets SIGILL.
  static const bool kOneKindOfCore = collectors::core_pmus().size() == 1;
  plan.by_register = kOneKindOfCore && std::all_of(plan.group.begin(), plan.group.end(),
                                                   std::mem_fn(&EventCode::is_hardware));
  return plan;
}

bool Plan::needs_groups(const CountingOptions& options) {
  static const bool kHasPmu = !collectors::core_pmus().empty();
  return std::any_of(options.events.begin(), options.events.end(), [](const Event& event) {
    const EventCode& code = event.code;
    return code.is_hardware() ? kHasPmu : !code.is_page_faults() && !code.is_task_clock();
  });
}

}  // namespace opstat::daemon
