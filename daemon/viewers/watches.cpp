#include "daemon/viewers/watches.h"

#include "opstat/v1/service.pb.h"
#include "os/clock.h"

namespace opstat::daemon {

bool Watch::covers(const Process& process) const {
  return caller.sees(process.owner()) && (pid == 0 || pid == process.pid());
}

bool Watch::is_obeyed_by(const Process& process) const {
  return !process.is_launched() && !process.plan().is_off() && caller.controls(process.owner());
}

std::vector<collectors::Event> Watch::events_for(const Process& process) const {
  return is_obeyed_by(process) ? wanted.events : std::vector<collectors::Event>();
}

std::optional<profile::Caveat> Watch::why_ignored(const Process& process) const {
  using enum profile::Caveat::Kind;
  if (is_obeyed_by(process) || wanted.is_empty()) return std::nullopt;
  if (process.is_launched()) return profile::Caveat(kOptionsOfRun);
  if (caller.controls(process.owner())) return profile::Caveat(kNeedsPid);
  return profile::Caveat(caller.remote_name.empty() ? kNotOwner : kViewOnly);
}

void Watches::add_process(Process& process) const {
  for (const auto& [id, watch] : watches_) {
    if (watch.reports && watch.covers(process))
      process.profile().add_viewer(id, process.start_ns(), watch.rows.breakdowns);
  }
}

Result<> Watches::check_room(const Caller& caller) const {
  // Each has sums of its own to keep and to report, so they cost the daemon more than runs do.
  constexpr size_t kMostWatchesOfUser = 32;
  size_t watches = 0;
  for (const auto& [id, watch] : watches_)
    watches += watch.caller.identity.payer() == caller.identity.payer();
  if (watches < kMostWatchesOfUser) return {};
  return fail(Error{fmt::format("a user may have {} watches at once", kMostWatchesOfUser), EAGAIN});
}

void Watches::join(ViewerId id, Family& family, const Hold& hold, const OnStart& on_start) {
  const auto add_to_members = [=, this, &family] {
    static_cast<void>(hold);
    Watch* watch = find(id);
    if (!watch) return;
    for (const auto& member : family.members()) {
      if (member->finished_ns() || !watch->covers(*member)) continue;
      if (!member->profile().has_viewer(id))
        member->profile().add_viewer(id, family.current_ns(), watch->rows.breakdowns);
      member->wake();  // a watched process takes more samples
      if (watch->pid) watch->only = member;
    }
    if (!watch->only) return;
    watch->start_ns = family.current_ns();
    if (on_start) on_start(id, *watch);
  };
  if (!registry_.has_old_options(family)) return family.when_current(add_to_members);
  family.when_current([=, this, &family] {
    const Result<> applied = registry_.apply_viewer_options(family);
    Watch* watch = find(id);
    if (applied || !watch || !watch->pid) return family.when_current(add_to_members);
    watch->failure = Error{applied.error().message, EAGAIN};
  });
}

Result<> Watches::confirm(ViewerId id) {
  const Watch& watch = watches_.at(id);
  const uint32_t pid = watch.pid;
  if (!pid || watch.only) return {};
  const Error error = watch.failure.value_or(Error{
      registry_.find(watch.caller, pid).empty()
          ? fmt::format("no process {} of yours is running; a thread's id will not do", pid)
          : fmt::format("process {0} has ended; `opstat report --pid {0}` has its totals", pid),
      ESRCH});
  end(id);
  return fail(error);
}

Result<ViewerId> Watches::start(const Caller& caller, const v1::WatchRequest& request,
                                const Hold& hold, const OnStart& on_start) {
  const uint32_t pid = request.pid();
  auto wanted = viewer_options_of(caller, request.options());
  if (!wanted) return fail(wanted.error());
  wanted->for_hot_code = request.code_detail() != v1::CODE_DETAIL_NONE;
  if (wanted->mode == Mode::kOff)
    return fail(Error{"a viewer cannot turn counting off: others may need it", EINVAL});
  if (const auto room = check_room(caller); !room) return fail(room.error());
  const ViewerId id = ids_.next();
  if (const auto added = registry_.add_viewer(id, caller, pid, *wanted); !added)
    return fail(Error{added.error().message, EAGAIN});
  const Processes found = registry_.find(caller, pid);
  watches_[id] = {
      caller, pid, os::now_ns(), *wanted, true, nullptr, profile::row_choice_of(request.rows())};
  std::set<std::shared_ptr<Family>> families;
  for (const auto& process : found) families.insert(registry_.family_of(*process));
  families.erase(nullptr);
  for (const auto& family : families) join(id, *family, hold, on_start);
  return id;
}

Result<ViewerId> Watches::start_passive(const Caller& caller,
                                        const std::shared_ptr<Process>& process) {
  return check_room(caller).map([&] {
    const ViewerId id = ids_.next();
    watches_[id] = {caller, process->pid(), os::now_ns(), {}, false, process};
    return id;
  });
}

void Watches::report_interval(ViewerId id, ReportJob& job) {
  Watch& watch = watches_.at(id);
  Processes viewed = registry_.find(watch.caller, watch.pid);
  std::erase_if(viewed, [&](const auto& process) { return !process->profile().has_viewer(id); });
  job.start_ns = watch.start_ns;
  job.end_ns = watch.start_ns = os::now_ns();
  add_report_steps(registry_, viewed, job, [id, &watch, &job](Process& process, uint64_t now) {
    const bool with_code = watch.wanted.for_hot_code || (watch.pid && !process.has_markers());
    job.taken.push_back(
        snapshot_of(process, {id, false, with_code, watch.rows, watch.events_for(process)}, now));
    if (const auto why = watch.why_ignored(process)) job.taken.back().last_caveats = {*why};
    if (process.finished_ns()) process.profile().remove_viewer(id);
    job.any_running = job.any_running || !process.finished_ns();
    job.end_ns = watch.start_ns = std::max(job.end_ns, now);
  });
}

void Watches::end(ViewerId id) {
  if (watches_.erase(id) == 0) return;
  for (const auto& process : registry_.processes()) process->profile().remove_viewer(id);
  registry_.remove_viewer(id);
}

}  // namespace opstat::daemon
