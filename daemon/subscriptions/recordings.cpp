// The subscriptions that make captures.
#include "daemon/subscriptions/subscriptions.h"
#include "opstat/v1/service.pb.h"

namespace opstat::daemon {

std::shared_ptr<profile::Backlog> Subscriptions::backlog_of(const Caller& caller) {
  auto backlog = backlogs_[caller.identity.payer()].lock();
  if (!backlog) backlogs_[caller.identity.payer()] = backlog = std::make_shared<profile::Backlog>();
  return backlog;
}

Result<Subscriptions::Started> Subscriptions::start_recording(const Caller& caller,
                                                              const v1::RecordRequest& request) {
  if (request.has_past()) return record_past(caller, request);
  Recording::Options options{.bounds = {request.warmup(), request.iterations()},
                             .duration_ns = std::min<uint64_t>(request.duration_ns(), INT64_MAX),
                             .backlog = backlog_of(caller)};
  if (request.has_run()) {
    auto run = start_run(caller, request.run());
    if (!run) return run;
    const std::shared_ptr<Family> family = options.family = launches_.at(run->id).family;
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
  const auto id = start_watch(caller, asked);
  if (!id) return fail(id.error());
  Watch& watch = watches_.at(*id);
  watch.reports = false;
  const std::shared_ptr<Process> process = watch.only;
  options.id = *id;
  options.start_ns = watch.start_ns;
  options.events = watch.events_for(*process);
  if (const auto why = watch.why_ignored(*process)) options.notes.push_back(*why);
  recordings_.try_emplace(*id, options).first->second.add(process);
  return Started{*id, {}};
}

Result<Subscriptions::Started> Subscriptions::record_past(const Caller& caller,
                                                          const v1::RecordRequest& request) {
  const v1::RecordRequest::Past& past = request.past();
  if (past.pid() == 0 || past.duration_ns() == 0 || past.duration_ns() > FlightRecorder::kKeptNs)
    return fail(Error{"the flight recorder needs a pid, and a time of at most 60 s", EINVAL});
  if (registry_.services().flight_budget.is_off())
    return fail(Error{"this daemon has no flight recorder (--flight-recorder 0)", EINVAL});
  if (const auto room = check_watches(caller); !room) return fail(room.error());
  const Processes found = registry_.find(caller, past.pid());
  if (found.empty() || found.back()->plan().is_off()) return not_counted(past.pid());
  const std::shared_ptr<Process>& process = found.back();
  const uint64_t now = registry_.catch_up(*process);
  const Id id = ++last_id_;
  watches_[id] = {caller, past.pid(), now, {}, false, process};
  const uint64_t start_ns =
      profile::minus_or_zero(process->finished_ns().value_or(now), past.duration_ns());
  const Recording::Options options{.id = id, .start_ns = start_ns, .backlog = backlog_of(caller)};
  Recording& recording = recordings_.try_emplace(id, options).first->second;
  recording.add_past(process);
  recording.stop(now);
  return Started{id, {}};
}

void Subscriptions::take_records(Id id, RecordBatch& out) {
  Recording& recording = recordings_.at(id);
  if (recording.is_due_to_stop(os::now_ns())) {
    recording.stop(launches_.contains(id) ? launches_.at(id).family->catch_up()
                                          : registry_.catch_up(*watches_.at(id).only));
  }
  recording.take(os::now_ns(), out);
}

void Subscriptions::stop_recording(const Caller& caller, Id id) {
  if (watches_.contains(id) && watches_.at(id).caller == caller && recordings_.contains(id))
    recordings_.at(id).ask_to_stop();
}

}  // namespace opstat::daemon
