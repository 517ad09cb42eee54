#include <unistd.h>

#include <charconv>
#include <map>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/connection.h"
#include "client/connect/discovery.h"
#include "client/launch/counted_run.h"
#include "collectors/events/event.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// "250ms", "1.5 s", "2m"; a bare number is seconds.
Result<uint64_t> parse_interval(std::string_view given) {
  const std::map<std::string, double> units{{"ms", 1e6}, {"", 1e9},     {"s", 1e9},
                                            {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
  const std::string_view text = os::trim(given);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = units.find(os::lower_case(os::trim({rest, text.end()})));
  if (error != std::errc() || unit == units.end()) {
    return fail("--interval: '{}' is not a duration such as 250ms, 1s or 2m", os::printable(given));
  }
  const double ns = number * unit->second;
  if (ns >= 1e7 && ns <= 86'400e9) return static_cast<uint64_t>(ns);
  return fail("--interval must be from 10ms to 24h");
}

// A stream comes from one daemon: the one that has the process, or else the last with any running.
// A process that none has is for the service, or for a private one.
Result<ChosenDaemon> choose_daemon(uint32_t pid, const DaemonOptions& options) {
  const bool wants_own = options.private_daemon || options.sudo;
  if (wants_own && !pid) return fail("--private and --sudo need --pid");
  const auto folders = find_daemons();
  if (wants_own || (pid && !folders)) return ChosenDaemon::choose(options);
  if (!folders) return fail(folders.error());
  if (folders->size() == 1 && (!pid || folders->front() == service_folder()))
    return ChosenDaemon{folders->front(), nullptr};
  v1::GetReportRequest request;
  request.set_pid(pid);
  request.set_brief(true);
  std::vector<std::string> busy;
  for (const std::string& folder : *folders) {
    const v1::Report report = get_report(folder, request).value_or(v1::Report());
    if (std::any_of(report.processes().begin(), report.processes().end(),
                    std::mem_fn(&v1::Process::running))) {
      busy.push_back(folder);
    }
  }
  if (busy.size() > 1 && pid == 0) {
    complain({"several daemons are counting, and this watches one; --pid chooses from `opstat ps`"},
             0);
  }
  if (pid && busy.empty()) return ChosenDaemon::choose(options);
  return ChosenDaemon{busy.empty() ? folders->front() : busy.back(), nullptr};
}

}  // namespace

int watch_command(uint32_t pid, const WatchOptions& options, const OutputOptions& output) {
  const auto interval = parse_interval(options.interval);
  if (!interval) return complain(interval.error(), kBadUsage);
  if (const auto events = collectors::parse_events(options.counting.events); !events)
    return complain(events.error(), kBadUsage);
  const auto daemon = choose_daemon(pid, options.daemon);
  if (!daemon) return complain(daemon.error(), kFailed);
  const std::string& folder = daemon->folder;

  v1::WatchRequest request;
  request.set_pid(pid);
  request.set_interval_ns(*interval);
  describe(options.counting, *request.mutable_options());
  request.set_code_detail(code_detail_for(output.view));
  OutputOptions shown = output;
  shown.view.details_without_markers = pid != 0;
  Printer printer(shown, true);
  uint64_t printed = 0;
  int exit_code = 0;
  const Result<> watched = watch_reports(folder, request, [&](const v1::Report& report) {
    const auto text = printer.print(report);
    const auto written =
        text.and_then([](const std::string& all) { return write_all(STDOUT_FILENO, all); });
    if (!written && written.error().code != EPIPE)
      exit_code = complain(written.error(), text ? kFailed : kBadUsage);
    return written && ++printed != options.count;
  });
  // A private daemon ends with its run, and that is the end of the watch too.
  if (watched || (watched.error().code == EPIPE && folder != service_folder())) return exit_code;
  return complain(watched.error(), kFailed);
}

}  // namespace opstat::client
