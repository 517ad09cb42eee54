// `opstat report`: the totals so far, from the daemons or from a capture.
#include "client/capture/capture.h"
#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/connection.h"
#include "client/connect/gather.h"
#include "client/render/formatting.h"
#include "os/clock.h"

namespace opstat::client {
namespace {

Result<v1::Report> of_process(v1::Report report, uint32_t pid) {
  auto& all = *report.mutable_processes();
  const auto is_other = [&](const v1::Process& process) { return pid && process.pid() != pid; };
  all.erase(std::remove_if(all.begin(), all.end(), is_other), all.end());
  if (pid && all.empty()) return fail("the capture has no process {}", pid);
  return report;
}

// A daemon's totals have no single calls, but its flight recorder has.
Result<> replay_latest(uint32_t pid, const Endpoint& remote, profile::Replay& replay) {
  const DaemonOptions options{.remote = remote};
  const auto chosen = pid ? pid : only_process(options);
  const auto daemon =
      chosen.and_then([&](uint32_t only) { return ChosenDaemon::that_knows(only, options); });
  if (!daemon) return fail(daemon.error());
  v1::RecordRequest request;
  request.mutable_past()->set_pid(*chosen);
  request.mutable_past()->set_duration_ns(60 * os::kSecond);
  Result<> replayed;
  const auto recorded = record(
      daemon->endpoint, request, [](uint64_t) {},
      [&](const std::string& bytes) {
        v1::Record parsed;
        replayed =
            parsed.ParseFromString(bytes) ? replay.add(parsed) : fail("a record is not protobuf");
        return replayed.has_value();
      });
  if (recorded) print_notes({"This is from the flight recorder, and so of the last 60 s at most."});
  return recorded ? replayed : recorded;
}

Result<v1::Report> report_for(const std::string& capture, uint32_t pid, const Endpoint& remote,
                              const Query& query, std::vector<Trace>& traces) {
  const bool traced = needs_traces(query.format);
  if (capture.empty() && !traced && query.tail == 0) {
    v1::GetReportRequest request;
    request.set_pid(pid);
    request.set_code_detail(code_detail_for(query));
    *request.mutable_rows() = rows_for(query);
    return gather_reports(remote, request);
  }
  profile::Replay replay = traced ? profile::Replay(tracing()) : replay_for(query);
  return (capture.empty() ? replay_latest(pid, remote, replay) : replay_file(capture, replay))
      .map([&] {
        traces = traces_of(replay);
        return report_of(replay, query);
      });
}

}  // namespace

int report_command(const std::string& capture, uint32_t pid, const Endpoint& remote, Query query) {
  if (const auto valid = prepare_output(query, false); !valid)
    return complain(valid.error(), kBadUsage);
  if (query.format == Format::kPprof && isatty(STDOUT_FILENO))
    return complain({"--format pprof is binary, and not for a terminal; redirect it to a file"},
                    kBadUsage);
  std::vector<Trace> traces;
  const auto report = report_for(capture, pid, remote, query, traces).and_then([&](v1::Report all) {
    return of_process(std::move(all), pid);
  });
  if (!report) return complain(report.error(), exit_code_of(report.error()));
  if (!capture.empty() && report->processes().empty() && is_for_people(query.format))
    return print_out("The capture ends before its first process.\n");
  const auto made = format_report(query, *report, traces);
  if (!made) return complain(made.error(), is_export(query.format) ? kFailed : kBadUsage);
  print_notes(made->notes);
  return print_out(made->bytes);
}

}  // namespace opstat::client
