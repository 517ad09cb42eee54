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
constexpr size_t kMostStreamsOfUser = 256;

void report_whole_lives(const std::vector<std::shared_ptr<Process>>& processes, uint64_t now,
                        const ReportOptions& options, v1::Report& out) {
  uint64_t start = now;
  uint64_t end = 0;
  for (const auto& process : processes) {
    process->report(options, now, *out.add_processes());
    start = std::min(start, process->start_ns());
    end = std::max(end, process->finished_ns().value_or(now));
  }
  collectors::describe_window(start, end, out);
}

Result<Wish> wish_of(const v1::CountingOptions& asked) {
  const std::map<v1::Mode, std::optional<Mode>> modes{{v1::MODE_UNSPECIFIED, std::nullopt},
                                                      {v1::MODE_OFF, Mode::kOff},
                                                      {v1::MODE_SAMPLED, Mode::kSampled},
                                                      {v1::MODE_EXACT, Mode::kExact}};
  if (!modes.contains(asked.mode()) || !v1::Scope_IsValid(asked.scope())) {
    return fail(Error{"this daemon does not know that mode or scope; is it older?", EINVAL});
  }
  auto events = collectors::parse_events(asked.events());
  if (!events) return fail(Error{events.error().message, EINVAL});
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
  return (caller.sees_all || process.owner() == caller.uid) && (pid == 0 || pid == process.pid());
}

bool Subscriptions::Watch::is_obeyed_by(const Process& process) const {
  return !process.is_launched() && !process.plan().is_off() &&
         (caller.uid == 0 || caller.uid == process.owner());
}

std::vector<collectors::Event> Subscriptions::Watch::events_for(const Process& process) const {
  return is_obeyed_by(process) ? wish.events : std::vector<collectors::Event>();
}

std::optional<std::string> Subscriptions::Watch::why_ignored(const Process& process) const {
  if (is_obeyed_by(process) || wish.is_empty()) return std::nullopt;
  if (process.is_launched())
    return "The options of its `opstat run` hold, not those of this command.";
  return process.plan().is_off() ? "With --pid it would be counted."
                                 : "Only its owner and root can change how it is counted.";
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

Result<Subscriptions::Id> Subscriptions::next_id(Caller caller) {
  size_t streams = 0;
  for (const auto& [id, watch] : watches_) streams += watch.caller.uid == caller.uid;
  for (const auto& [id, launch] : launches_) streams += launch.caller.uid == caller.uid;
  if (streams < kMostStreamsOfUser) return ++last_id_;
  return fail(Error{fmt::format("a user may have {} streams at once", kMostStreamsOfUser), EAGAIN});
}

Result<> Subscriptions::check_watches(Caller caller) const {
  size_t watches = 0;
  for (const auto& [id, watch] : watches_) watches += watch.caller.uid == caller.uid;
  if (watches < kMostWatchesOfUser) return {};
  return fail(Error{fmt::format("a user may have {} watches at once", kMostWatchesOfUser), EAGAIN});
}

std::shared_ptr<Process> Subscriptions::latest(const Watch& watch) const {
  const auto& all = registry_.processes();
  const auto found = std::find_if(all.rbegin(), all.rend(),
                                  [&](const auto& process) { return watch.covers(*process); });
  return found == all.rend() ? nullptr : *found;
}

Result<> Subscriptions::report(Caller caller, const v1::GetReportRequest& request,
                               collectors::Naming& naming, v1::Report& out) {
  const uint32_t pid = request.pid();
  const uint64_t now = registry_.catch_up();
  std::vector<std::shared_ptr<Process>> covered;
  for (const auto& process : registry_.processes()) {
    if (Watch{caller, pid}.covers(*process)) covered.push_back(process);
  }
  if (pid && covered.empty()) return not_counted(pid);
  report_whole_lives(
      covered, now, {.brief = request.brief(), .naming = request.code_detail() ? &naming : nullptr},
      out);
  return {};
}

Result<Subscriptions::Id> Subscriptions::start_watch(Caller caller,
                                                     const v1::WatchRequest& request) {
  const uint32_t pid = request.pid();
  auto wish = wish_of(request.options());
  if (!wish) return fail(wish.error());
  wish->for_hot_code = request.code_detail() != v1::CODE_DETAIL_NONE;
  if (wish->mode == Mode::kOff)
    return fail(Error{"a viewer cannot turn counting off: others may need it", EINVAL});
  if (const auto room = check_watches(caller); !room) return fail(room.error());
  auto id = next_id(caller);
  if (!id) return id;
  if (const auto added = registry_.add_wish(*id, caller.uid, pid, *wish); !added)
    return fail(Error{added.error().message, EAGAIN});
  const Watch watch{caller, pid, registry_.catch_up(), *wish};
  bool any = false;
  bool ended = false;
  for (const auto& process : registry_.processes()) {
    if (!watch.covers(*process)) continue;
    ended = process->finished_ns().has_value();
    if (!ended) process->profile().add_viewer(*id, watch.start_ns);
    any = any || !ended;
  }
  if (pid && !any) registry_.remove_wish(*id);
  if (pid && !any && ended) {
    return fail(
        Error{fmt::format("process {0} has ended; `opstat report --pid {0}` has its totals", pid),
              ESRCH});
  }
  if (pid && !any)
    return fail(Error{
        fmt::format("no process {} of yours is running; a thread's id will not do", pid), ESRCH});
  watches_[*id] = watch;
  return id;
}

bool Subscriptions::report_interval(Id id, collectors::Naming& naming, v1::Report& out) {
  Watch& watch = watches_.at(id);
  const uint64_t now = registry_.catch_up();
  collectors::describe_window(std::exchange(watch.start_ns, now), now, out);
  bool any_running = false;
  for (const auto& process : registry_.processes()) {
    if (!process->profile().has_viewer(id)) continue;
    const bool with_code = watch.wish.for_hot_code || (watch.pid && !process->has_markers());
    v1::Process& described = *out.add_processes();
    process->report({id, false, with_code ? &naming : nullptr, watch.events_for(*process)}, now,
                    described);
    if (const auto why = watch.why_ignored(*process)) described.add_notes(*why);
    if (process->finished_ns()) process->profile().remove_viewer(id);
    any_running = any_running || !process->finished_ns();
  }
  return watch.pid == 0 || any_running;
}

Result<Subscriptions::Started> Subscriptions::start_run(Caller caller,
                                                        const v1::RunRequest& request) {
  auto wish = wish_of(request.options());
  if (!wish) return fail(wish.error());
  if (wish->events.empty()) wish->events = collectors::parse_events("").value_or(wish->events);
  const auto id = next_id(caller);
  if (!id) return fail(id.error());

  const uint32_t pid = request.pid();
  const auto is_callers = [&] {
    const auto stat = os::task_stat(pid, pid);
    return stat && stat->start_ticks == request.start_ticks() &&
           (caller.uid == 0 || os::user_of(pid) == caller.uid);
  };
  const auto foreign = fail(Error{
      fmt::format("the daemon sees no process {} of yours; in a container, use --private", pid),
      ESRCH});
  if (!is_callers()) return foreign;
  auto family = registry_.add_family(
      {pid, caller.uid, true, request.command()},
      {wish->events, wish->mode.value_or(Mode::kExact), wish->follow_workers.value_or(true),
       wish->every.value_or(1), request.code_detail() != v1::CODE_DETAIL_NONE});
  if (!family) return fail(Error{family.error().message, EAGAIN});
  if (!is_callers()) {  // again, now that its events are open
    (*family)->close();
    return foreign;
  }
  Launch& launch = launches_[*id] = {caller, std::move(*family), std::promise<void>(),
                                     request.code_detail() != v1::CODE_DETAIL_NONE};
  return Started{*id, launch.ended->get_future()};
}

void Subscriptions::notify_ended() {
  for (auto& [id, launch] : launches_) {
    if (launch.ended && launch.family->closed())
      std::exchange(launch.ended, std::nullopt)->set_value();
  }
}

void Subscriptions::report_run(Id id, collectors::Naming& naming, v1::Report& out) {
  const Family& family = *launches_.at(id).family;
  report_whole_lives(family.members(), os::now_ns(),
                     {.naming = launches_.at(id).with_code ? &naming : nullptr}, out);
  if (const std::string note = family.forgotten(); !note.empty()) {
    out.mutable_processes(0)->add_notes(note);
  }
}

Result<> Subscriptions::try_event(const std::string& name, v1::TryEventsReply& out) {
  auto events = collectors::parse_events(name);
  if (!events) return fail(Error{events.error().message, EINVAL});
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
