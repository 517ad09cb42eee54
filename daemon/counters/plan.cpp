#include "daemon/counters/plan.h"

#include <algorithm>

#include "collectors/events/machine.h"
#include "collectors/perf/thread_counters.h"

namespace opstat::daemon {

using collectors::Event;
using collectors::EventCode;
using collectors::Machine;

Plan Plan::make(const CountingOptions& options, collectors::EventOpener& opener,
                const Result<>& records) {
  Plan plan{options, {}, {}, 0, 0, false, records};
  profile::EventLayout& layout = plan.layout;
  layout.count = options.events.size();
  profile::EventMask for_groups = 0;
  // Reading the events at each marker would pass the daemon's shortage on to the program.
  const bool lacks_room =
      !records && options.mode == Mode::kSampled && collectors::is_shortage(records.error());
  for (size_t index = 0; index < layout.count; ++index) {
    Event& event = plan.options.events[index];
    if (plan.is_off()) event.unavailable = "counting is off (--mode off)";
    if (lacks_room && !event.unavailable) event.unavailable = records.error().message;
    if (event.unavailable) continue;
    const bool needs_no_group = records || plan.is_refused();
    if (needs_no_group && event.code.is_page_faults() && !layout.faults) {
      layout.faults = index;
    } else if (needs_no_group && event.code.is_task_clock() && !layout.cpu_time) {
      layout.cpu_time = index;
    } else if (plan.is_refused()) {
      // Without a PMU, the refusal's remedy would not give it.
      const bool lacks_pmu = event.code.is_hardware() && !Machine::here().has_pmu;
      event.unavailable =
          lacks_pmu ? collectors::explain_refusal(ENOENT, {}, "", false) : records.error().message;
    } else {
      for_groups |= profile::bit(index);
    }
  }
  layout.by_accounts = plan.is_refused() && (layout.faults || layout.cpu_time);

  // Samples are of no use without the records that tell of threads.
  if (!records && !plan.is_off() && !lacks_room) plan.options.mode = Mode::kExact;

  const Machine& machine = Machine::here();
  plan.groups = collectors::GroupPlan::make(
      plan.options.events, for_groups, [&](size_t kind, std::span<const EventCode> codes) {
        return try_group(opener, codes,
                         machine.hybrid() ? machine.kinds[kind].pmu.cpus : std::vector<int>{});
      });
  layout.group = plan.groups.events;
  layout.unscalable = plan.groups.on_some_kinds;
  layout.slack_ns = machine.hybrid() ? 50'000 : 0;
  // With two kinds of core a marker reads two groups, and on Arm a migration would make mrs fault.
  plan.by_register = !machine.hybrid();
  profile::for_each_event(layout.group, [&](size_t index) {
    const Event& event = options.events[index];
    plan.by_register = plan.by_register && event.code.is_hardware();
    if (event.generic_name.ends_with("misses") || event.generic_name == "dram-bytes")
      plan.misses |= profile::bit(index);
    if (event.generic_name.empty()) plan.special |= profile::bit(index);
  });
  return plan;
}

bool Plan::needs_groups(const CountingOptions& options) {
  return std::any_of(options.events.begin(), options.events.end(), [](const Event& event) {
    const EventCode& code = event.code;
    if (event.unavailable) return false;
    return code.is_hardware() ? Machine::here().has_pmu
                              : !code.is_page_faults() && !code.is_task_clock();
  });
}

}  // namespace opstat::daemon
