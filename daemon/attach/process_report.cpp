// What a process adds to its profile's report: who it is, and how far it could be counted.
#include "daemon/attach/process.h"
#include "opstat/v1/report.pb.h"
#include "os/procfs.h"

namespace opstat::daemon {

profile::EventMask Process::describe_events(v1::Process& out) const {
  const profile::EventLayout& layout = plan_->layout;
  const uint64_t cpu_ns =
      layout.cpu_time ? profile_.totals()[*layout.cpu_time] : last_totals_.cpu_ns;
  profile::EventMask available = 0;
  for (size_t index = 0; index < layout.count; ++index) {
    const collectors::Event& event = plan_->options.events[index];
    const bool in_group = std::count(layout.group.begin(), layout.group.end(), index) > 0;
    std::string reason = event.unavailable;
    if (in_group) reason = no_groups_;
    if (in_group && all_groups_.enabled_ns > 0 && all_groups_.running_ns == 0) {
      reason =
          "its group never got onto the PMU, where the NMI watchdog or another profiler holds a "
          "counter; name fewer events with -e";
    }
    v1::Event& described = *out.add_events();
    described.set_name(event.name);
    described.set_generic_name(event.generic_name);
    described.set_source(event.code.is_hardware() ? v1::Event::SOURCE_HARDWARE
                                                  : v1::Event::SOURCE_SOFTWARE);
    described.set_available(reason.empty());
    described.set_reason(reason);
    if (!reason.empty()) continue;
    available |= profile::EventMask{1} << index;
    if (in_group && cpu_ns > 0) {
      described.set_coverage(
          std::min(1.0, static_cast<double>(all_groups_.running_ns) / static_cast<double>(cpu_ns)));
    }
  }
  return available;
}

void Process::add_viewer(profile::ViewerId viewer, uint64_t now) {
  read_counters();  // so that its first interval does not get all that the records ever missed
  profile_.add_viewer(viewer, now);
}

void Process::report(profile::ViewerId viewer, uint64_t now, bool brief, v1::Process& out) {
  if (!finished_ns_) read_counters();
  out.set_id(id_);
  out.set_pid(pid());
  out.set_uid(owner());
  out.set_command(identity_.name);
  out.set_mode(plan_->options.off ? v1::MODE_OFF : v1::MODE_EXACT);
  out.set_scope(plan_->options.follow_workers ? v1::SCOPE_PROCESS : v1::SCOPE_THREAD);
  out.set_running(!gone_);
  out.set_has_markers(has_markers_);
  thread_list_[pid()];
  out.set_thread_count(
      static_cast<uint32_t>(gone_ ? thread_list_.size() : os::threads_of(pid()).size()));

  const profile::EventMask available = describe_events(out);
  profile_.report(viewer, {finished_ns_.value_or(now), available, {}, {}, brief}, out);
  if (brief) return;

  thread_list_.describe(out);
  if (!plan_->no_records.empty() && available) {
    out.add_notes(fmt::format(
        "Every event is read at the markers, which is slower and leaves the counts of threads "
        "without markers unattributed, because {}.",
        plan_->no_records));
  }
  if (lost_records_) {
    out.add_notes("The daemon fell behind the kernel's records; what it missed is unattributed.");
  }
  if (catalog_overflowed_) {
    out.add_notes("The program's names are past their limit of 32 MB; the later ones are ignored.");
  }
  if (!broke_protocol_.empty()) {
    out.add_notes(fmt::format(
        "The program's later markers are ignored, because {}. Does it overwrite memory?",
        broke_protocol_));
  }
}

}  // namespace opstat::daemon
