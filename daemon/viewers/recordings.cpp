#include "daemon/viewers/recordings.h"

#include "opstat/v1/service.pb.h"

namespace opstat::daemon {

std::shared_ptr<profile::Backlog> Recordings::backlog_of(const Caller& caller) {
  auto backlog = backlogs_[caller.identity.payer()].lock();
  if (!backlog) backlogs_[caller.identity.payer()] = backlog = std::make_shared<profile::Backlog>();
  return backlog;
}

Result<Started> Recordings::start(const Caller& caller, const v1::RecordRequest& request,
                                  const Hold& hold) {
  if (request.has_past()) return start_from_past(caller, request, hold);
  Recording::Options options{.bounds = {request.warmup(), request.iterations()},
                             .duration_ns = std::min<uint64_t>(request.duration_ns(), INT64_MAX),
                             .backlog = backlog_of(caller)};
  if (request.has_run()) {
    auto run = runs_.start(caller, request.run());
    if (!run) return run;
    const std::shared_ptr<Family> family = options.family = runs_.family_of(run->id);
    options.id = run->id;
    options.start_ns = family->members().front()->start_ns();
    Recording& recording = recordings_.try_emplace(run->id, options).first->second;
    for (const auto& member : family->members()) recording.add(member);
    return run;
  }

  v1::WatchRequest asked;
  asked.set_pid(request.running().pid());
  *asked.mutable_options() = request.running().options();
  if (asked.pid() == 0) return fail(Error{"a recording needs a pid or a run", EINVAL});
  const auto on_start = [this, options](ViewerId id, Watch& watch) mutable {
    watch.reports = false;
    options.id = id;
    options.start_ns = watch.start_ns;
    options.events = watch.events_for(*watch.only);
    if (const auto why = watch.why_ignored(*watch.only)) options.caveats.push_back(*why);
    recordings_.try_emplace(id, options).first->second.add(watch.only);
  };
  return watches_.start(caller, asked, hold, on_start).map([](ViewerId id) {
    return Started{id, {}};
  });
}

Result<Started> Recordings::start_from_past(const Caller& caller, const v1::RecordRequest& request,
                                            const Hold& hold) {
  const v1::RecordRequest::Past& past = request.past();
  if (past.pid() == 0 || past.duration_ns() == 0 || past.duration_ns() > FlightRecorder::kKeptNs)
    return fail(Error{"the flight recorder needs a pid, and a time of at most 60 s", EINVAL});
  if (registry_.services().flight_budget.is_off())
    return fail(Error{"this daemon has no flight recorder (--flight-recorder 0)", EINVAL});
  const Processes found = registry_.find(caller, past.pid());
  if (found.empty() || found.back()->plan().is_off()) return not_counted(past.pid());
  const std::shared_ptr<Process>& process = found.back();
  const Result<ViewerId> watch = watches_.start_passive(caller, process);
  if (!watch) return fail(watch.error());
  const ViewerId id = *watch;
  registry_.when_current(*process, [=, this, duration_ns = past.duration_ns()](uint64_t now) {
    static_cast<void>(hold);
    const uint64_t start_ns =
        profile::minus_or_zero(process->finished_ns().value_or(now), duration_ns);
    const Recording::Options options{.id = id, .start_ns = start_ns, .backlog = backlog_of(caller)};
    Recording& recording = recordings_.try_emplace(id, options).first->second;
    recording.add_past(process);
    recording.stop(now);
  });
  return Started{id, {}};
}

void Recordings::add_process(const std::shared_ptr<Process>& process) {
  for (auto& [id, recording] : recordings_) {
    if (recording.family() && recording.family()->members().back() == process)
      recording.add(process);
  }
}

void Recordings::take_records(ViewerId id, RecordBatch& out, const Hold& hold) {
  Recording& recording = recordings_.at(id);
  if (!recording.is_due_to_stop(os::now_ns())) return recording.take(os::now_ns(), out);
  const auto stop = [&recording, &out, hold](uint64_t now) {
    recording.stop(now);
    recording.take(os::now_ns(), out);
  };
  const std::shared_ptr<Family> family = runs_.family_of(id);
  if (!family) return registry_.when_current(*watches_.find(id)->only, stop);
  family->when_current([stop, &its = *family] { stop(its.current_ns()); });
}

void Recordings::ask_to_stop(const Caller& caller, ViewerId id) {
  const Watch* watch = watches_.find(id);
  if (watch && watch->caller == caller && recordings_.contains(id))
    recordings_.at(id).ask_to_stop();
}

void Recordings::end(ViewerId id) {
  recordings_.erase(id);
  runs_.end(id);
  watches_.end(id);
}

}  // namespace opstat::daemon
