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

Outcome count_command(const RunOptions& options) {
  const auto daemon = ChosenDaemon::choose(options.daemon);
  if (!daemon) return {fail(daemon.error()), {}};
  Environment environment;
  environment.use_daemon(daemon->folder);
  auto child =
      add_adapters(environment, options.mode == "off" ? "none" : options.adapter).and_then([&] {
        return Child::fork_held(options.command, environment.entries());
      });
  if (!child) return {fail(child.error()), {}};

  v1::RunRequest request;
  const auto pid = static_cast<uint32_t>(child->pid());
  request.set_pid(pid);
  request.set_command(os::valid_utf8(os::split(options.command.front(), '/').back()));
  request.set_start_ticks(os::task_stat(pid, pid).value_or(os::TaskStat{}).start_ticks);
  v1::CountingOptions& counting = *request.mutable_options();
  counting.set_events(os::valid_utf8(options.events));
  counting.set_mode(options.mode == "off" ? v1::MODE_OFF : v1::MODE_EXACT);
  counting.set_scope(options.scope == "thread" ? v1::SCOPE_THREAD : v1::SCOPE_PROCESS);
  Outcome outcome;
  outcome.report = count_run(daemon->folder, request, [&] { outcome.status = child->run(); });
  return outcome;
}

}  // namespace opstat::client
