#include <fcntl.h>
#include <sys/stat.h>

#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/launch/child.h"
#include "client/launch/counted_run.h"
#include "collectors/callgrind/options.h"
#include "collectors/events/event.h"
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

Result<> check_options(const RunOptions& options, const ViewOptions& view) {
  if (options.simulate && !options.counting.mode.empty() && options.counting.mode != "exact")
    return fail("--simulate and --mode {} exclude each other", options.counting.mode);
  if (options.simulate && options.counting.every > 1)
    return fail("--simulate and --every exclude each other");
  if (options.simulate && view.by_code())
    return fail("--simulate takes no samples, which --by {} needs", view.by);
  if (const auto caches = collectors::cache_options(options.cache); !caches)
    return fail(caches.error());
  const auto events = collectors::parse_events(options.counting.events);
  if (!events) return fail(events.error());
  std::vector<std::string> names;
  for (const collectors::Event& event : *events) names.push_back(event.name);
  return check_sort(view, names);
}

}  // namespace

int run_command(RunOptions options, const OutputOptions& output) {
  if (options.simulate && options.counting.events.empty())
    options.counting.events = collectors::kSimulatedEvents;
  if (const auto valid = check_options(options, output.view); !valid)
    return complain(valid.error(), kBadUsage);
  const auto file = open_report(options.report_file);
  if (!file) return complain(file.error(), kOwnFailure);

  const auto [report, ran] =
      options.simulate ? simulate_command(options) : count_command(options, output.view);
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
