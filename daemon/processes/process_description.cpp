#include "daemon/processes/process_description.h"

#include "collectors/events/describe.h"
#include "opstat/v1/report.pb.h"
#include "os/clock.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {
namespace {

v1::Mode mode_in_report(Mode mode) {
  return mode == Mode::kExact     ? v1::MODE_EXACT
         : mode == Mode::kSampled ? v1::MODE_SAMPLED
                                  : v1::MODE_OFF;
}

// Returns those that are available.
profile::EventMask describe_events(Process& process, profile::EventMask shown,
                                   profile::ViewerId viewer, v1::Process& out) {
  const profile::EventLayout& layout = process.plan().layout;
  const bool counts_all_time = layout.cpu_time && *layout.cpu_time < process.own_events();
  const uint64_t all_cpu_ns =
      counts_all_time ? process.profile().totals()[*layout.cpu_time] : process.records().cpu_ns();
  profile::EventMask available = 0;
  for (size_t index = 0; index < layout.count; ++index) {
    if (!profile::has(shown, index)) continue;
    collectors::Event event = process.plan().options.events[index];
    event.unavailable = process.groups().why_unavailable(index);
    if (!event.unavailable && profile::has(process.profile().begun_late(viewer), index))
      event.unavailable = "its counting began only in the midst of this interval";
    if (!event.unavailable && process.limits().was_missed)
      event.unavailable = "it ended before its counters could be opened";
    v1::Event& described = *out.add_events();
    describe_event(event, described);
    if (event.unavailable) continue;
    available |= profile::bit(index);
    const uint64_t cpu_ns =
        profile::minus_or_zero(all_cpu_ns, process.records().cpu_ns_before(index));
    if (profile::has(layout.group, index) && cpu_ns > 0) {
      const auto running_ns = static_cast<double>(process.groups().latest().running_ns[index]);
      described.set_coverage(std::min(1.0, running_ns / static_cast<double>(cpu_ns)));
    }
    if (event.generic_name != "td-frontend") continue;
    const collectors::TopDown top_down = collectors::Machine::here().top_down();
    out.mutable_top_down()->set_formula(top_down.formula);
    out.mutable_top_down()->set_width(top_down.width);
  }
  return available;
}

void describe_limits(const Process& process, const ReportOptions& options, v1::Process& out) {
  using enum profile::Caveat::Kind;
  const Process::Limits& limits = process.limits();
  if (limits.closed_to_user) add_caveat(out, kClosedToUser);
  if (!limits.names) add_caveat(out, kNoMoreNames, limits.names.error().message);
  if (!limits.rows) add_caveat(out, kNoMoreRows, limits.rows.error().message);
  if (process.was_held_back()) add_caveat(out, kHeldBack);

  const CountingOptions& counting = process.plan().options;
  if (counting.every > 1) {
    add_caveat(out, kEvery, counting.every);
  } else if (limits.has_skipped && options.viewer == profile::kWholeLife) {
    add_caveat(out, kEveryForATime);
  }
  const profile::EventMask counted = indices_of(counting.events, options.events);
  for (size_t index = 0; index < options.events.size(); ++index) {
    if (profile::has(counted, index)) continue;
    const std::string& name = options.events[index].name;
    if (counting.events.size() == profile::kMaxEvents) {
      add_caveat(out, kNoRoomForEvent, name, profile::kMaxEvents);
    } else {
      add_caveat(out, kEventNotGiven, name);
    }
  }
}

}  // namespace

void ProcessSnapshot::describe(collectors::Naming& naming, const std::function<void()>& on_rows) {
  describe_threads(threads, out);
  if (code) {
    context.describe_code = [&](profile::CodeId id, v1::Code& described) {
      naming.add(*code, id, described);
    };
  }
  profile::describe(sums, context, out, [&] {
    for (const profile::Caveat& caveat : std::exchange(last_caveats, {})) caveat.add_to(out);
    on_rows();
  });
}

ProcessSnapshot snapshot_of(Process& process, const ReportOptions& options, uint64_t now) {
  v1::Process out;
  profile::ReportContext context = describe_process(process, options, now, out);
  profile::Snapshot sums = process.profile().snapshot(options.viewer, context, out);
  ProcessSnapshot snapshot{std::move(out), std::move(context), std::move(sums)};
  if (options.with_code) snapshot.context.rows.code_if_uncovered = false;
  if (options.with_code || options.rows.code_if_uncovered) snapshot.code = process.code().places();
  if (options.brief) return snapshot;
  if (const auto event = process.plan().layout.cpu_time)
    snapshot.cpu_ns = process.profile().totals()[*event];
  snapshot.threads = process.threads().all();
  describe_quota(process, snapshot.sums.window.options.start_ns, UINT64_MAX, snapshot.out);
  return snapshot;
}

void describe_quota(Process& process, uint64_t from_ns, uint64_t until_ns, v1::Process& out) {
  if (process.has_markers() && !process.finished_ns()) process.quota().update(os::now_ns());
  process.quota().describe(from_ns, until_ns, out);
}

profile::ReportContext describe_process(Process& process, const ReportOptions& options,
                                        uint64_t now, v1::Process& out) {
  const Plan& plan = process.plan();
  out.set_id(process.id());
  out.set_pid(process.pid());
  out.set_own_pid(process.own_pid());
  out.set_parent_pid(process.parent_pid());
  out.set_uid(process.owner().uid);
  out.set_cgroup(process.cgroup());
  if (const std::optional<Pod>& pod = process.pod()) {
    out.mutable_pod()->set_name_space(pod->name_space);
    out.mutable_pod()->set_name(pod->name);
    out.mutable_pod()->set_container(pod->container);
  }
  out.set_command(process.name());
  out.set_mode(mode_in_report(plan.options.mode));
  out.set_every(plan.options.every);
  out.set_scope(plan.options.follow_workers ? v1::SCOPE_PROCESS : v1::SCOPE_THREAD);
  out.set_groups(static_cast<uint32_t>(plan.groups.groups.size()));
  out.set_running(!process.gone());
  out.set_has_markers(process.has_markers());
  out.set_thread_count(static_cast<uint32_t>(process.gone() ? process.threads().size()
                                                            : os::thread_count(process.pid())));

  if (plan.is_refused()) {
    out.mutable_record_prices();  // there are no records to pay for
  } else if (const auto& prices = process.record_prices()) {
    out.mutable_record_prices()->set_fault_ns(prices->fault_ns);
    out.mutable_record_prices()->set_sample_ns(prices->sample_ns);
    out.mutable_record_prices()->set_switch_ns(prices->switch_ns);
  }

  profile::ReportContext context;
  context.end_ns = process.finished_ns().value_or(now);
  const profile::EventMask asked_for = indices_of(options.events, plan.options.events);
  context.hidden = ~(asked_for ? asked_for : profile::bit(process.own_events()) - 1);
  context.available = describe_events(process, ~context.hidden, options.viewer, out);
  context.badly_sampled = process.groups().latest().badly_sampled();
  context.multiplexed = process.groups().latest().multiplexed;
  context.brief = options.brief;
  context.rows = options.rows;
  if (options.brief) return context;
  process.follower().describe(out);
  for (const CountSource* source : process.sources()) source->describe(context.available, out);
  describe_limits(process, options, out);
  return context;
}

}  // namespace opstat::daemon
