// What a process adds to its profile's report: who it is, and how far it could be counted.
#include <fmt/format.h>

#include "collectors/describe.h"
#include "daemon/attach/process.h"
#include "opstat/v1/report.pb.h"
#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::daemon {

std::string Process::why_unavailable(size_t event) const {
  const collectors::Event& wanted = plan_->options.events[event];
  if (!profile::has(plan_->layout.group, event)) return wanted.unavailable;
  if (!no_groups_.empty() || !wanted.code.is_hardware() || last_groups_.values[event] > 0)
    return no_groups_;
  if (last_groups_.running_ns[event] == 0) {
    return "it never got onto the PMU: the run was too short for its turn, or another profiler "
           "holds the counters; name fewer events with -e";
  }
  return "its counter stayed at 0 over the whole process, as those do that the CPU or hypervisor "
         "does not have; check it with `perf stat`";
}

profile::EventMask Process::describe_events(profile::EventMask shown, v1::Process& out) const {
  const profile::EventLayout& layout = plan_->layout;
  const bool counts_all_time = layout.cpu_time && *layout.cpu_time < setup_.own_events;
  const uint64_t all_cpu_ns =
      counts_all_time ? profile_.totals()[*layout.cpu_time] : last_totals_.cpu_ns;
  profile::EventMask available = 0;
  for (size_t index = 0; index < layout.count; ++index) {
    if (!profile::has(shown, index)) continue;
    const uint64_t cpu_ns = profile::minus_or_zero(all_cpu_ns, totals_before_[index].cpu_ns);
    collectors::Event event = plan_->options.events[index];
    event.unavailable = why_unavailable(index);
    describe_event(event, *out.add_events());
    if (!event.unavailable.empty()) continue;
    available |= profile::bit(index);
    if (profile::has(layout.group, index) && cpu_ns > 0) {
      out.mutable_events()->rbegin()->set_coverage(std::min(
          1.0, static_cast<double>(last_groups_.running_ns[index]) / static_cast<double>(cpu_ns)));
    }
    if (event.generic_name != "td-frontend") continue;
    const collectors::TopDown top_down = collectors::Machine::here().top_down();
    out.mutable_top_down()->set_formula(top_down.formula);
    out.mutable_top_down()->set_width(top_down.width);
  }
  return available;
}

std::function<void(profile::CodeId, v1::Code&)> Process::code_describer(
    collectors::Naming& naming) {
  return [this, &naming, perf_map = code_.perf_map()](profile::CodeId code, v1::Code& described) {
    naming.add(code_.spot(code), perf_map, described);
  };
}

void Process::report(const ReportOptions& options, uint64_t now, v1::Process& out) {
  const profile::Closing closing = introduce(options, now, out);
  profile_.report(options.viewer, closing, out);
  if (options.brief) return;
  describe_quota(profile::minus_or_zero(closing.end_ns, out.summaries(0).time_ns().total()),
                 UINT64_MAX, out);
}

void Process::describe_quota(uint64_t from_ns, uint64_t until_ns, v1::Process& out) {
  if (has_markers_ && !finished_ns_) quota_.update(os::now_ns());
  quota_.describe(from_ns, until_ns, out);
}

profile::Closing Process::introduce(const ReportOptions& options, uint64_t now, v1::Process& out) {
  constexpr std::array kModes{v1::MODE_OFF, v1::MODE_SAMPLED, v1::MODE_EXACT};
  out.set_id(id_);
  out.set_pid(pid());
  out.set_uid(owner().uid);
  out.set_cgroup(cgroup_);
  out.set_command(setup_.name);
  out.set_mode(kModes[static_cast<size_t>(plan_->options.mode)]);
  out.set_every(plan_->options.every);
  out.set_scope(plan_->options.follow_workers ? v1::SCOPE_PROCESS : v1::SCOPE_THREAD);
  out.set_groups(static_cast<uint32_t>(plan_->groups.groups.size()));
  out.set_running(!gone_);
  out.set_has_markers(has_markers_);
  thread_list_[pid()];
  out.set_thread_count(
      static_cast<uint32_t>(gone_ ? thread_list_.size() : os::threads_of(pid()).size()));

  profile::Closing closing;
  closing.end_ns = finished_ns_.value_or(now);
  const profile::EventMask wished = places_of(options.events, plan_->options.events);
  closing.hidden = ~(wished ? wished : profile::bit(setup_.own_events) - 1);
  closing.available = describe_events(~closing.hidden, out);
  closing.badly_sampled = last_groups_.badly_sampled();
  closing.multiplexed = last_groups_.multiplexed;
  closing.brief = options.brief;
  if (options.naming) closing.describe_code = code_describer(*options.naming);
  if (options.brief) return closing;
  thread_list_.describe(out);
  add_notes(closing, out);
  add_viewers_notes(options, out);
  return closing;
}

void Process::add_viewers_notes(const ReportOptions& options, v1::Process& out) const {
  constexpr std::string_view kSkipped =
      "In the others their thread marks nothing, and its counts are unattributed.";
  if (const uint32_t every = plan_->options.every; every > 1) {
    out.add_notes(
        fmt::format("One steady inference in {} is counted (--every). {}", every, kSkipped));
  } else if (has_skipped_ && options.viewer == profile::kWholeLife) {
    out.add_notes(fmt::format("For a time, a viewer had only some inferences counted (--every). {}",
                              kSkipped));
  }
  const profile::EventMask counted = places_of(plan_->options.events, options.events);
  for (size_t index = 0; index < options.events.size(); ++index) {
    if (profile::has(counted, index)) continue;
    out.add_notes(fmt::format(
        "There is no room for {}: the service and all viewers may have {} events together.",
        options.events[index].name, profile::kMaxEvents));
  }
}

std::string Process::names_of(profile::EventMask events) const {
  std::vector<std::string> list;
  profile::for_each_event(events,
                          [&](size_t event) { list.push_back(plan_->options.events[event].name); });
  return fmt::format("{}", fmt::join(list, ", "));
}

void Process::add_sampling_notes(const profile::Closing& closing, v1::Process& out) const {
  constexpr size_t kManyThreads = 10;
  if (const profile::EventMask events = closing.badly_sampled & closing.available) {
    out.add_notes(
        fmt::format("This PMU counts {} but delivers few or no samples, as some virtual ones do. "
                    "What sampled threads counted is unattributed; --mode exact counts those that "
                    "have markers.",
                    names_of(events)));
  }
  const profile::EventMask estimated = counters_.hardware_events() & closing.available;
  if (estimated && !counters_.why_not_sampled().empty()) {
    out.add_notes(
        fmt::format("What threads without markers counted of {} is unattributed. They "
                    "cannot be sampled, because {}.",
                    names_of(estimated), counters_.why_not_sampled()));
  }
  if (estimated && has_markers_ && counters_.unsampled_threads() >= kManyThreads) {
    out.add_notes(fmt::format(
        "{} threads ended too soon to be sampled, so the ops that they worked for lack their {}. "
        "A thread pool, or opstat_help_begin in each thread, would have them counted.",
        counters_.unsampled_threads(), names_of(estimated)));
  }
}

void Process::add_notes(const profile::Closing& closing, v1::Process& out) const {
  if (const collectors::GroupPlan& groups = plan_->groups; groups.turns > 0) {
    out.add_notes(fmt::format(
        "The events do not fit the PMU together{}, so they take {} turns: by iteration where the "
        "program marks those, and otherwise by time.",
        os::read_file("/proc/sys/kernel/nmi_watchdog") == "1"
            ? ", where the NMI watchdog holds a counter"
            : "",
        groups.turns));
  }
  if (const std::string some = names_of(plan_->layout.unscalable & closing.available);
      !some.empty()) {
    out.add_notes(fmt::format("Only some kinds of core here count {}.", some));
  }
  add_sampling_notes(closing, out);
  if (!plan_->no_records.empty() && closing.available) {
    out.add_notes(fmt::format(
        "Every event is read at the markers, which is slower and leaves the counts of threads "
        "without markers unattributed, because {}.",
        plan_->no_records));
  }
  if (closed_)
    out.add_notes(
        "Counting ended where it ran a set-uid program, or otherwise closed itself to its user.");
  if (!no_names_.empty())
    out.add_notes(fmt::format("It gets no more names, because {}.", no_names_));
  if (pace_->was_held_back())
    out.add_notes("The daemon has held its work back, at its user's limit of time_percent.");
  if (lost_records_) {
    out.add_notes("The daemon fell behind the kernel's records; what it missed is unattributed.");
  }
  if (rings_.catalog_overflowed()) {
    out.add_notes("The program's names are past their limit of 32 MB; the later ones are ignored.");
  }
  if (!rings_.broken().empty()) {
    out.add_notes(fmt::format(
        "The program's later markers are ignored, because {}. Does it overwrite memory?",
        rings_.broken()));
  }
}

}  // namespace opstat::daemon
