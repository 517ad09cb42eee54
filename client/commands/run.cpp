#include <fcntl.h>
#include <sys/stat.h>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/connection.h"
#include "client/connect/discovery.h"
#include "client/launch/child.h"
#include "client/launch/environment.h"
#include "client/launch/private_daemon.h"
#include "collectors/events/event.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// As env and timeout have them, apart from any that the command is likely to use.
constexpr int kOwnFailure = 125;
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// Opened before the command runs, so that a bad path wastes no run, and emptied only after it.
Result<os::Fd> open_report(const std::string& path) {
  const bool standard = path.empty() || path == "-";
  os::Fd fd(standard ? fcntl(path.empty() ? STDERR_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                     : open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!fd) return fail_errno("cannot write the report to " + os::printable(path));
  return fd;
}

Result<> write_report(const os::Fd& file, std::string_view text) {
  struct stat status {};
  fstat(file.get(), &status);
  bool replace = S_ISREG(status.st_mode);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {  // these hold the command's output
    struct stat other {};
    if (fstat(stream, &other) == 0 && other.st_dev == status.st_dev &&
        other.st_ino == status.st_ino)
      replace = false;
  }
  if (replace && ftruncate(file.get(), 0) != 0) return fail_errno("cannot write the report");
  return write_all(file.get(), text);
}

Result<v1::CountingOptions> counting_options(const RunOptions& options, const ViewOptions& view) {
  v1::CountingOptions counting;
  counting.set_events(os::valid_utf8(options.events));
  counting.set_mode(options.mode == "off" ? v1::MODE_OFF : v1::MODE_EXACT);
  counting.set_scope(options.scope == "thread" ? v1::SCOPE_THREAD : v1::SCOPE_PROCESS);
  const auto events = collectors::parse_events(counting.events());
  if (!events) return fail(events.error());
  std::vector<std::string> names;
  for (const collectors::Event& event : *events) names.push_back(event.name);
  return check_sort(view, names).map([&] { return counting; });
}

struct Outcome {
  Result<v1::Report> report;
  std::optional<Result<int>> status;  // unless it never came to running the command
};

Outcome count_command(const RunOptions& options, const v1::CountingOptions& counting) {
  std::unique_ptr<PrivateDaemon> daemon;
  if (options.private_daemon || options.sudo || !has_daemon(service_folder())) {
    auto started = PrivateDaemon::start(options.sudo && geteuid() != 0);
    if (!started) return {fail(started.error()), {}};
    daemon = std::move(*started);
  }
  const std::string folder = daemon ? daemon->folder() : service_folder();
  auto child = command_environment(folder, options.adapter != "none" && options.mode != "off")
                   .and_then([&](const auto& environment) {
                     return Child::fork_held(options.command, environment);
                   });
  if (!child) return {fail(child.error()), {}};

  v1::RunRequest request;
  const auto pid = static_cast<uint32_t>(child->pid());
  request.set_pid(pid);
  request.set_start_ticks(os::task_stat(pid, pid).value_or(os::TaskStat{}).start_ticks);
  *request.mutable_options() = counting;
  Outcome outcome;
  outcome.report = count_run(folder, request, [&] { outcome.status = child->run(); });
  return outcome;
}

}  // namespace

int run_command(const RunOptions& options, const OutputOptions& output) {
  const auto counting = counting_options(options, output.view);
  if (!counting) return complain(counting.error(), kBadUsage);
  const auto file = open_report(options.report_file);
  if (!file) return complain(file.error(), kOwnFailure);

  const auto [report, ran] = count_command(options, *counting);
  if (!ran) return complain(report.error(), kOwnFailure);
  const Result<int>& status = *ran;
  if (!status)
    return complain(status.error(), status.error().code == ENOENT ? kNotFound : kCannotRun);
  if (!report) {
    complain({"no report: " + report.error().message}, 0);
    return *status == 0 ? kOwnFailure : end_like(*status);
  }

  const std::string text = Printer(output, false).print(*report).value_or("");
  if (const auto written = write_report(*file, text); !written) {
    complain(written.error(), 0);
    static_cast<void>(write_all(STDERR_FILENO, text));  // rather than lose the run
    if (*status == 0) return kOwnFailure;
  }
  return end_like(*status);
}

}  // namespace opstat::client
