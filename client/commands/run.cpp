#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "client/commands/commands.h"
#include "client/commands/hints.h"
#include "client/commands/output.h"
#include "client/launch/child.h"
#include "client/launch/counted_run.h"
#include "client/render/formatting.h"
#include "os/output_file.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// As env and timeout have them, apart from any that the command is likely to use.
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
  // The standard streams hold the command's output.
  const bool replace = S_ISREG(status.st_mode) && !os::is_same_file(file.get(), STDOUT_FILENO) &&
                       !os::is_same_file(file.get(), STDERR_FILENO);
  if (replace && ftruncate(file.get(), 0) != 0) return fail_errno("cannot write the report");
  return write_all(file.get(), text);
}

bool name_one_file(const std::string& one, const std::string& other) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  return !one.empty() && !other.empty() && one != "/dev/null" &&
         fs::weakly_canonical(fs::absolute(one, ignored), ignored) ==
             fs::weakly_canonical(fs::absolute(other, ignored), ignored);
}

// A capture must have a file to itself.
Result<> check_output(const RunOptions& options) {
  if (options.output == "-") return fail("-o cannot be -, since the command has standard output");
  if (options.gpu_capture == "-")
    return fail("--gpu-capture cannot be -, since the command has standard output");
  if (name_one_file(options.output, options.report_file))
    return fail("-o and --report name the same file");
  if (name_one_file(options.gpu_capture, options.report_file))
    return fail("--gpu-capture and --report name the same file");
  if (name_one_file(options.gpu_capture, options.output))
    return fail("--gpu-capture and -o name the same file");
  return {};
}

void tell_of_gpu_capture(const std::optional<Result<std::string>>& outcome) {
  if (outcome) complain({*outcome ? **outcome : "no GPU capture: " + outcome->error().message}, 0);
}

}  // namespace

Result<> check_run(RunOptions& options, Query& query) {
  return prepare_output(query, options.simulate)
      .and_then([&] { return prepare_options(options, query); })
      .and_then([&] { return check_output(options); });
}

int run_command(RunOptions options, Query query) {
  if (const auto valid = check_run(options, query); !valid)
    return complain(valid.error(), kBadUsage);
  return run_checked(options, query);
}

int run_checked(const RunOptions& options, const Query& query) {
  const auto file = open_report(options.report_file);
  if (!file) return complain(file.error(), kOwnFailure);
  if (query.format == Format::kPprof && isatty(file->get()))
    return complain({"--format pprof is binary, and not for a terminal; --report takes a file"},
                    kBadUsage);

  const RunOutcome outcome = count_command(options, query, needs_traces(query.format));
  const auto& [counted, ran, captured, traces, gpu_captured] = outcome;
  const auto report = counted.and_then(
      [&](const v1::Report& all) { return format_report(query, all, outcome.traces); });
  if (!ran) return complain(report.error(), kOwnFailure);
  const Result<int>& status = *ran;
  if (!status) {
    complain(status.error(), 0);
    print_notes(hints_for_program(options.command.front()));
    return status.error().code == ENOENT ? kNotFound : kCannotRun;
  }
  if (!captured) complain(captured.error(), 0);
  if (!report) {
    complain({"no report: " + report.error().message}, 0);
    tell_of_gpu_capture(gpu_captured);
    return *status == 0 ? kOwnFailure : end_like(*status);
  }

  const auto written = write_report(*file, report->bytes);
  print_notes(report->notes);
  print_notes(hints_for_files(options, query.format));
  tell_of_gpu_capture(gpu_captured);
  if (!written) {
    complain(written.error(), 0);
    if (query.format != Format::kPprof)
      static_cast<void>(write_all(STDERR_FILENO, report->bytes));  // rather than lose the run
    if (*status == 0) return kOwnFailure;
  }
  const bool all_captured = captured && (!gpu_captured || gpu_captured->has_value());
  return !all_captured && *status == 0 ? kOwnFailure : end_like(*status);
}

}  // namespace opstat::client
