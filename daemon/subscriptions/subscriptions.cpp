#include "daemon/subscriptions/subscriptions.h"

#include "collectors/describe.h"
#include "opstat/v1/service.pb.h"
#include "os/clock.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

// Each watch sums every call once more, so they cost the daemon more than runs do.
constexpr size_t kMostWatchesOfUser = 32;

constexpr const char* kNoKernelMode =
    "only root, and those in access.kernel_events of opstatd's configuration, may count kernel "
    "mode";

Result<Wish> wish_of(const Caller& caller, const v1::CountingOptions& asked) {
  const std::map<v1::Mode, std::optional<Mode>> modes{{v1::MODE_UNSPECIFIED, std::nullopt},
                                                      {v1::MODE_OFF, Mode::kOff},
                                                      {v1::MODE_SAMPLED, Mode::kSampled},
                                                      {v1::MODE_EXACT, Mode::kExact}};
  if (!modes.contains(asked.mode()) || !v1::Scope_IsValid(asked.scope())) {
    return fail(Error{"this daemon does not know that mode or scope; is it older?", EINVAL});
  }
  auto events = collectors::parse_events(asked.events());
  if (!events) return fail(Error{events.error().message, EINVAL});
  for (const collectors::Event& event : *events) {
    if (event.code.counts_kernel() && !caller.counts_kernel)
      return fail(Error{
          fmt::format("cannot count '{}': {}", os::printable(event.name), kNoKernelMode), EACCES});
  }
  Wish wish;
  if (!asked.events().empty()) wish.events = std::move(*events);
  wish.mode = modes.at(asked.mode());
  if (asked.scope() != v1::SCOPE_UNSPECIFIED)
    wish.follow_workers = asked.scope() == v1::SCOPE_PROCESS;
  if (asked.every()) wish.every = asked.every();
  return wish;
}

}  // namespace

// The same words whether it is another's or nobody's, so that they give nothing away.
tl::unexpected<Error> Subscriptions::not_counted(uint32_t pid) {
  return fail(Error{
      fmt::format("no process {} of yours is being counted; `opstat ps` lists them", pid), ESRCH});
}

bool Subscriptions::Watch::covers(const Process& process) const {
  return caller.sees(process.owner()) && (pid == 0 || pid == process.pid());
}

bool Subscriptions::Watch::is_obeyed_by(const Process& process) const {
  return !process.is_launched() && !process.plan().is_off() && caller.controls(process.owner());
}

std::vector<collectors::Event> Subscriptions::Watch::events_for(const Process& process) const {
  return is_obeyed_by(process) ? wish.events : std::vector<collectors::Event>();
}

std::optional<std::string> Subscriptions::Watch::why_ignored(const Process& process) const {
  if (is_obeyed_by(process) || wish.is_empty()) return std::nullopt;
  if (process.is_launched())
    return "The options of its `opstat run` hold, not those of this command.";
  if (caller.controls(process.owner())) return "With --pid it would be counted.";
  return caller.remote_name.empty()
             ? "Only its owner and root can change how it is counted."
             : "This certificate may view it, but not change how it is counted.";
}

Subscriptions::Subscriptions(Registry& registry) : registry_(registry) {
  registry_.set_listener([this](const std::shared_ptr<Process>& process) {
    for (const auto& [id, watch] : watches_) {
      if (watch.reports && watch.covers(*process))
        process->profile().add_viewer(id, process->start_ns());
    }
    for (auto& [id, recording] : recordings_) {
      if (recording.family() && recording.family()->members().back() == process)
        recording.add(process);
    }
  });
}

Result<> Subscriptions::check_watches(const Caller& caller) const {
  size_t watches = 0;
  for (const auto& [id, watch] : watches_)
    watches += watch.caller.identity.payer() == caller.identity.payer();
  if (watches < kMostWatchesOfUser) return {};
  return fail(Error{fmt::format("a user may have {} watches at once", kMostWatchesOfUser), EAGAIN});
}

// One for each family, which catches up first, and one for each process that has finished.
void Subscriptions::add_steps(const Processes& processes, Draft& draft, const Describe& describe) {
  std::map<const void*, std::vector<std::pair<std::shared_ptr<Process>, v1::Process*>>> groups;
  for (const auto& process : processes) {
    const void* family = registry_.family_of(*process).get();
    groups[family ? family : process.get()].emplace_back(process, draft.report.add_processes());
  }
  draft.now = os::now_ns();
  for (auto& entry : groups) {
    draft.steps.emplace_back([this, &draft, describe, group = std::move(entry.second)] {
      const auto living = std::find_if(group.begin(), group.end(),
                                       [](const auto& each) { return !each.first->finished_ns(); });
      if (living != group.end()) draft.now = registry_.catch_up(*living->first);
      const Turn turn(registry_.services().turns, group.front().first->account(),
                      Turn::Kind::kForViewer);
      for (const auto& [process, out] : group) describe(*process, *out);
    });
  }
}

void Subscriptions::add_whole_lives(const Processes& processes, const ReportOptions& options,
                                    Draft& draft) {
  add_steps(processes, draft, [options, &draft](Process& process, v1::Process& out) {
    process.report(options, draft.now, out);
  });
  draft.steps.emplace_back([processes, &draft] {
    uint64_t start = draft.now;
    uint64_t end = 0;
    for (const auto& process : processes) {
      start = std::min(start, process->start_ns());
      end = std::max(end, process->finished_ns().value_or(draft.now));
    }
    collectors::describe_window(start, end, draft.report);
  });
}

Result<> Subscriptions::report(const Caller& caller, const v1::GetReportRequest& request,
                               Draft& draft) {
  const Processes found = registry_.find(caller, request.pid());
  if (request.pid() && found.empty()) return not_counted(request.pid());
  add_whole_lives(
      found, {.brief = request.brief(), .naming = request.code_detail() ? &draft.naming : nullptr},
      draft);
  return {};
}

Result<Subscriptions::Id> Subscriptions::start_watch(const Caller& caller,
                                                     const v1::WatchRequest& request) {
  const uint32_t pid = request.pid();
  auto wish = wish_of(caller, request.options());
  if (!wish) return fail(wish.error());
  wish->for_hot_code = request.code_detail() != v1::CODE_DETAIL_NONE;
  if (wish->mode == Mode::kOff)
    return fail(Error{"a viewer cannot turn counting off: others may need it", EINVAL});
  if (const auto room = check_watches(caller); !room) return fail(room.error());
  const Id id = ++last_id_;
  if (const auto added = registry_.add_wish(id, caller, pid, *wish); !added)
    return fail(Error{added.error().message, EAGAIN});
  const Processes found = registry_.find(caller, pid);
  Watch& watch = watches_[id] = {caller, pid, os::now_ns(), *wish};
  for (const auto& process : found) {
    const auto family = registry_.family_of(*process);
    if (!family || process->profile().has_viewer(id)) continue;
    const uint64_t now = family->catch_up();
    if (pid) watch.start_ns = now;
    for (const auto& member : family->members()) {
      if (member->finished_ns() || !watch.covers(*member)) continue;
      member->profile().add_viewer(id, now);
      member->wake();  // a watched process takes more samples
      if (pid) watch.only = member;
    }
  }
  if (!pid || watch.only) return id;
  end(id);
  return fail(Error{
      found.empty()
          ? fmt::format("no process {} of yours is running; a thread's id will not do", pid)
          : fmt::format("process {0} has ended; `opstat report --pid {0}` has its totals", pid),
      ESRCH});
}

void Subscriptions::report_interval(Id id, Draft& draft) {
  Watch& watch = watches_.at(id);
  Processes viewed = registry_.find(watch.caller, watch.pid);
  std::erase_if(viewed, [&](const auto& process) { return !process->profile().has_viewer(id); });
  add_steps(viewed, draft, [id, &watch, &draft](Process& process, v1::Process& out) {
    const bool with_code = watch.wish.for_hot_code || (watch.pid && !process.has_markers());
    process.report({id, false, with_code ? &draft.naming : nullptr, watch.events_for(process)},
                   draft.now, out);
    if (const auto why = watch.why_ignored(process)) out.add_notes(*why);
    if (process.finished_ns()) process.profile().remove_viewer(id);
    draft.any_running = draft.any_running || !process.finished_ns();
  });
  draft.steps.emplace_back([&watch, &draft] {
    collectors::describe_window(std::exchange(watch.start_ns, draft.now), draft.now, draft.report);
  });
}

Result<Subscriptions::Started> Subscriptions::start_run(const Caller& caller,
                                                        const v1::RunRequest& request) {
  if (!caller.remote_name.empty())
    return fail(Error{"a run must be on the daemon's own machine", EACCES});
  auto wish = wish_of(caller, request.options());
  if (!wish) return fail(wish.error());
  if (wish->events.empty()) wish->events = collectors::parse_events("").value_or(wish->events);

  const Services& services = registry_.services();
  const uint32_t pid = find_process(caller.identity, request.pid(), services.open_file).value_or(0);
  const auto owner = Identity::of_process(pid, services.open_file);
  const auto is_callers = [&] {
    const auto stat = os::task_stat(pid, pid);
    // A container may have a clock of its own.
    return stat && (stat->start_ticks == request.start_ticks() || caller.identity.pid_namespace) &&
           owner && caller.controls(*owner) && os::who_may_inspect(pid) == owner->uid;
  };
  const auto foreign = fail(
      Error{fmt::format(
                "the daemon sees no process {} of yours; if it is another machine's, use --private",
                request.pid()),
            ESRCH});
  if (!is_callers()) return foreign;
  const bool with_code = request.code_detail() != v1::CODE_DETAIL_NONE;
  auto family = registry_.add_family(
      {pid, *owner, &services.accounts.of(owner->payer()), true, request.command()},
      {wish->events, wish->mode.value_or(Mode::kExact), wish->follow_workers.value_or(true),
       wish->every.value_or(1), with_code});
  if (!family) return fail(family.error());
  if (!is_callers()) {  // again, now that its events are open
    registry_.forget(**family);
    return foreign;
  }
  Launch& launch = launches_[++last_id_] = {std::move(*family), std::promise<void>(), with_code};
  return Started{last_id_, launch.ended->get_future()};
}

void Subscriptions::notify_ended() {
  for (auto& [id, launch] : launches_) {
    if (launch.ended && launch.family->closed())
      std::exchange(launch.ended, std::nullopt)->set_value();
  }
}

void Subscriptions::report_run(Id id, Draft& draft) {
  const Launch& launch = launches_.at(id);
  add_whole_lives(launch.family->members(), {.naming = launch.with_code ? &draft.naming : nullptr},
                  draft);
  draft.steps.emplace_back([&draft, note = launch.family->forgotten()] {
    if (!note.empty()) draft.report.mutable_processes(0)->add_notes(note);
  });
}

Result<> Subscriptions::try_event(const Caller& caller, const std::string& name,
                                  v1::TryEventsReply& out) {
  auto events = collectors::parse_events(name);
  if (!events) return fail(Error{events.error().message, EINVAL});
  for (collectors::Event& event : *events) {
    if (event.code.counts_kernel() && !caller.counts_kernel) event.unavailable = kNoKernelMode;
  }
  out.set_cpu(collectors::Machine::here().name());
  v1::TryEventsReply::Tried& tried = *out.add_tried();
  tried.set_name(name);
  const Plan plan =
      Plan::make({std::move(*events)}, registry_.services().opener, "each is to be opened");
  for (const collectors::Event& event : plan.options.events)
    describe_event(event, *tried.add_events());
  return {};
}

void Subscriptions::end(Id id) {
  recordings_.erase(id);
  if (auto launch = launches_.extract(id)) launch.mapped().family->close();
  if (watches_.erase(id) == 0) return;
  for (const auto& process : registry_.processes()) process->profile().remove_viewer(id);
  registry_.remove_wish(id);
}

}  // namespace opstat::daemon
