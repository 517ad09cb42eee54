#include "daemon/counters/group_source.h"

#include "profile/report/caveat.h"

namespace opstat::daemon {

void GroupSource::start(bool from_exec) {
  if (from_exec) open(target_.pid, false, true);  // ThreadTracker opens all others, a few at a time
}

void GroupSource::open(uint32_t tid, bool marks, bool from_exec) {
  if (!target_.plan->has_groups()) return;
  const Result<> opened =
      counters_.open(tid, marks, from_exec, [&] { return target_.is_owners(tid); });
  if (!opened && opened.error().code == ESRCH) return;
  target_.threads[tid].lacks_counters =
      opened ? std::nullopt : std::optional(opened.error().message);
  if (!any_opened_) any_opened_ = opened;
}

void GroupSource::read_totals(SourceTotals& totals) {
  latest_ = counters_.read();
  for (size_t event = 0; event < profile::kMaxEvents; ++event)
    totals.counted[event] = std::max(totals.counted[event], latest_.values[event]);
  totals.of_marking_threads = latest_.of_marking_threads;
  totals.throttled = latest_.sampled.throttled;
}

std::optional<std::string> GroupSource::why_unavailable(size_t event) const {
  const collectors::Event& wanted = target_.plan->options.events[event];
  if (!profile::has(target_.plan->layout.group, event)) return wanted.unavailable;
  if (!any_opened_) return any_opened_.error().message;
  if (!wanted.code.is_hardware() || latest_.values[event] > 0) return std::nullopt;
  if (latest_.running_ns[event] == 0) {
    return "it never got onto the PMU: the run was too short for its turn, or another profiler "
           "holds the counters; name fewer events with -e";
  }
  return "its counter stayed at 0 over the whole process, as those do that the CPU or hypervisor "
         "does not have; check it with `perf stat`";
}

std::string GroupSource::names_of(profile::EventMask events) const {
  std::vector<std::string> names;
  profile::for_each_event(
      events, [&](size_t event) { names.push_back(target_.plan->options.events[event].name); });
  return fmt::format("{}", fmt::join(names, ", "));
}

void GroupSource::describe(profile::EventMask available, v1::Process& out) const {
  using enum profile::Caveat::Kind;
  constexpr size_t kManyThreads = 10;
  const Plan& plan = *target_.plan;
  if (plan.groups.turns > 0) {
    const bool watchdog = os::read_file("/proc/sys/kernel/nmi_watchdog") == "1";
    add_caveat(out, watchdog ? kTurnsWithWatchdog : kTurns, plan.groups.turns);
  }
  if (const profile::EventMask events = plan.layout.unscalable & available)
    add_caveat(out, kSomeKindsOfCore, names_of(events));
  if (const profile::EventMask events = latest_.badly_sampled() & available)
    add_caveat(out, kNoSamples, names_of(events));
  const profile::EventMask hardware = counters_.hardware_events() & available;
  if (!hardware) return;
  if (const auto& why = counters_.why_not_sampled())
    add_caveat(out, kCannotSample, names_of(hardware), *why);
  if (target_.has_markers && counters_.unsampled_threads() >= kManyThreads)
    add_caveat(out, kBriefThreads, counters_.unsampled_threads(), names_of(hardware));
}

}  // namespace opstat::daemon
