#include "client/launch/counted_run.h"

#include "client/connect/connection.h"
#include "client/connect/discovery.h"
#include "client/launch/adapters.h"
#include "client/launch/child.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {

Result<ChosenDaemon> ChosenDaemon::choose(const DaemonOptions& options) {
  if (!options.private_daemon && !options.sudo && has_daemon(service_folder()))
    return ChosenDaemon{service_folder(), nullptr};
  return PrivateDaemon::start(options.sudo && geteuid() != 0).map([](auto started) {
    return ChosenDaemon{started->folder(), std::move(started)};
  });
}

Outcome count_command(const RunOptions& options, const ViewOptions& view) {
  const auto daemon = ChosenDaemon::choose(options.daemon);
  if (!daemon) return {fail(daemon.error()), {}};
  Environment environment;
  environment.use_daemon(daemon->folder);
  auto child =
      add_adapters(environment, options.counting.mode == "off" ? "none" : options.adapter)
          .and_then([&] { return Child::fork_held(options.command, environment.entries()); });
  if (!child) return {fail(child.error()), {}};

  v1::RunRequest request;
  const auto pid = static_cast<uint32_t>(child->pid());
  request.set_pid(pid);
  request.set_command(os::valid_utf8(os::split(options.command.front(), '/').back()));
  request.set_start_ticks(os::task_stat(pid, pid).value_or(os::TaskStat{}).start_ticks);
  describe(options.counting, *request.mutable_options());
  request.set_code_detail(code_detail_for(view));
  Outcome outcome;
  outcome.report = count_run(daemon->folder, request, [&] { outcome.status = child->run(); });
  return outcome;
}

}  // namespace opstat::client
