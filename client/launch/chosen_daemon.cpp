#include "client/launch/chosen_daemon.h"

#include <set>

#include "client/connect/connection.h"
#include "client/connect/discovery.h"
#include "os/variables.h"

namespace opstat::client {
namespace {

Result<v1::Report> listed_by(const Endpoint& endpoint, uint32_t pid) {
  v1::GetReportRequest request;
  request.set_pid(pid);
  request.set_brief(true);
  return get_report(endpoint, request);
}

}  // namespace

Result<ChosenDaemon> ChosenDaemon::choose(const DaemonOptions& options) {
  if (options.remote.is_remote()) return ChosenDaemon{options.remote, nullptr};
  if (!options.private_daemon && !options.sudo && has_daemon(os::service_folder()))
    return ChosenDaemon{{os::service_folder()}, nullptr};
  return PrivateDaemon::start(options.sudo && geteuid() != 0).map([](auto own) {
    return ChosenDaemon{{own->folder()}, std::move(own)};
  });
}

Result<ChosenDaemon> ChosenDaemon::for_watching(uint32_t pid, const DaemonOptions& options) {
  const bool wants_own = options.private_daemon || options.sudo;
  if (wants_own && !pid) return fail("--private and --sudo need --pid");
  const auto daemons = find_daemons(options.remote);
  if (wants_own || options.remote.is_remote() || (pid && !daemons)) return choose(options);
  if (!daemons) return fail(daemons.error());
  if (daemons->size() == 1 && (!pid || daemons->front().folder == os::service_folder()))
    return ChosenDaemon{daemons->front(), nullptr};
  std::vector<Endpoint> busy;
  for (const Endpoint& endpoint : *daemons) {
    const v1::Report report = listed_by(endpoint, pid).value_or(v1::Report());
    if (std::any_of(report.processes().begin(), report.processes().end(),
                    std::mem_fn(&v1::Process::running))) {
      busy.push_back(endpoint);
    }
  }
  if (pid && busy.empty()) return choose(options);
  return ChosenDaemon{busy.empty() ? daemons->front() : busy.back(), nullptr, busy.size() > 1};
}

Result<ChosenDaemon> ChosenDaemon::that_knows(uint32_t pid, const DaemonOptions& options) {
  const auto daemons = find_daemons(options.remote);
  if (!daemons) return fail(daemons.error());
  const auto found =
      std::find_if(daemons->rbegin(), daemons->rend() - 1,
                   [&](const Endpoint& each) { return listed_by(each, pid).has_value(); });
  return ChosenDaemon{*found, nullptr};
}

Result<uint32_t> only_process(const DaemonOptions& options) {
  std::set<uint32_t> pids;
  for (const Endpoint& endpoint : find_daemons(options.remote).value_or(std::vector<Endpoint>())) {
    const auto report = listed_by(endpoint, 0);
    if (!report && endpoint.is_remote()) return fail(report.error());
    if (!report) continue;
    for (const v1::Process& process : report->processes()) {
      if (process.running() && process.has_markers()) pids.insert(process.pid());
    }
  }
  if (pids.size() == 1) return *pids.begin();
  return fail(Error{fmt::format("--pid is needed, since {} running processes with markers are "
                                "being counted; see `opstat ps`",
                                pids.size()),
                    EINVAL});
}

}  // namespace opstat::client
