#include "daemon/viewers/runs.h"

#include "opstat/v1/service.pb.h"
#include "os/procfs.h"

namespace opstat::daemon {

Result<Started> Runs::start(const Caller& caller, const v1::RunRequest& request) {
  if (!caller.remote_name.empty())
    return fail(Error{"a run must be on the daemon's own machine", EACCES});
  auto wanted = viewer_options_of(caller, request.options());
  if (!wanted) return fail(wanted.error());
  if (wanted->events.empty())
    wanted->events = collectors::parse_events("").value_or(wanted->events);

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
      {wanted->events, wanted->mode.value_or(Mode::kExact), wanted->follow_workers.value_or(true),
       wanted->every.value_or(1), wanted->every == 1U, with_code});
  if (!family) return fail(family.error());
  if (!is_callers()) {  // again, now that its events are open
    registry_.forget(**family);
    return foreign;
  }
  const ViewerId id = ids_.next();
  Run& run = runs_[id] = {std::move(*family),
                          std::promise<void>(),
                          {.with_code = with_code, .rows = profile::row_choice_of(request.rows())}};
  return Started{id, run.ended->get_future()};
}

void Runs::notify_ended() {
  for (auto& [id, run] : runs_) {
    if (run.ended && run.family->closed()) std::exchange(run.ended, std::nullopt)->set_value();
  }
}

void Runs::report(ViewerId id, ReportJob& job) {
  const Run& run = runs_.at(id);
  add_whole_lives(registry_, run.family->members(), run.options, job, run.family->caveats());
}

void Runs::end(ViewerId id) {
  if (auto run = runs_.extract(id)) run.mapped().family->close();
}

}  // namespace opstat::daemon
