#include "client/launch/chosen_daemon.h"

#include <set>

#include "client/connect/connection.h"
#include "client/connect/discovery.h"

namespace opstat::client {
namespace {

v1::Report listed_by(const std::string& folder, uint32_t pid) {
  v1::GetReportRequest request;
  request.set_pid(pid);
  request.set_brief(true);
  return get_report(folder, request).value_or(v1::Report());
}

}  // namespace

Result<ChosenDaemon> ChosenDaemon::choose(const DaemonOptions& options) {
  if (!options.private_daemon && !options.sudo && has_daemon(service_folder()))
    return ChosenDaemon{service_folder(), nullptr};
  return PrivateDaemon::start(options.sudo && geteuid() != 0).map([](auto started) {
    return ChosenDaemon{started->folder(), std::move(started)};
  });
}

Result<ChosenDaemon> ChosenDaemon::for_watching(uint32_t pid, const DaemonOptions& options) {
  const bool wants_own = options.private_daemon || options.sudo;
  if (wants_own && !pid) return fail("--private and --sudo need --pid");
  const auto folders = find_daemons();
  if (wants_own || (pid && !folders)) return choose(options);
  if (!folders) return fail(folders.error());
  if (folders->size() == 1 && (!pid || folders->front() == service_folder()))
    return ChosenDaemon{folders->front(), nullptr};
  std::vector<std::string> busy;
  for (const std::string& folder : *folders) {
    const v1::Report report = listed_by(folder, pid);
    if (std::any_of(report.processes().begin(), report.processes().end(),
                    std::mem_fn(&v1::Process::running))) {
      busy.push_back(folder);
    }
  }
  if (pid && busy.empty()) return choose(options);
  return ChosenDaemon{busy.empty() ? folders->front() : busy.back(), nullptr, busy.size() > 1};
}

Result<ChosenDaemon> ChosenDaemon::that_knows(uint32_t pid) {
  const auto folders = find_daemons();
  if (!folders) return fail(folders.error());
  const auto found = std::find_if(folders->rbegin(), folders->rend() - 1, [&](const auto& folder) {
    return !listed_by(folder, pid).processes().empty();
  });
  return ChosenDaemon{*found, nullptr};
}

Result<uint32_t> only_process() {
  std::set<uint32_t> pids;
  for (const std::string& folder : find_daemons().value_or(std::vector<std::string>())) {
    const v1::Report report = listed_by(folder, 0);
    for (const v1::Process& process : report.processes()) {
      if (process.running() && process.has_markers()) pids.insert(process.pid());
    }
  }
  if (pids.size() == 1) return *pids.begin();
  return fail(
      "--pid is needed, since {} running processes with markers are being counted; see `opstat ps`",
      pids.size());
}

}  // namespace opstat::client
