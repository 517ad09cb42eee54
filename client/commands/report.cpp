// `opstat report`: the totals so far, from the daemons or from a capture.
#include "client/capture/capture.h"
#include "client/capture/generated_code.h"
#include "client/commands/commands.h"
#include "client/commands/output.h"
#include "client/connect/connection.h"
#include "client/connect/gather.h"
#include "client/model/view.h"
#include "client/render/formatting.h"
#include "os/clock.h"

namespace opstat::client {
namespace {

Result<v1::Report> of_processes(v1::Report report, ProcessChoice& chosen) {
  chosen.find_workers(report);
  for (const uint32_t pid : chosen.pids()) {
    if (!chosen.is_master(pid) &&
        std::ranges::count(report.processes(), pid, &v1::Process::pid) == 0)
      return fail("the capture has no process {}", pid);
  }
  chosen.drop_others(report);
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
  return recorded ? replayed : recorded;
}

Result<v1::Report> replayed_report(const Query& query, std::vector<Trace>& traces,
                                   const auto& feed) {
  profile::Replay replay =
      needs_traces(query.format) ? profile::Replay(tracing()) : replay_for(query);
  return feed(replay).map([&] {
    std::ranges::move(traces_of(replay), std::back_inserter(traces));
    return report_of(replay, query);
  });
}

Result<v1::Report> latest_report(const ProcessChoice& chosen, const Endpoint& remote,
                                 const Query& query, std::vector<Trace>& traces) {
  v1::Report all;
  for (const uint32_t pid : chosen.pids().empty() ? std::set{0U} : chosen.pids()) {
    if (chosen.is_master(pid)) continue;
    auto report = replayed_report(
        query, traces, [&](profile::Replay& replay) { return replay_latest(pid, remote, replay); });
    if (!report) return report;
    merge_reports(std::move(*report), all);
  }
  print_notes({"This is from the flight recorder, and so of the last 60 s at most."});
  return all;
}

// A page has the totals so far, and for its timeline the inferences of the flight recorder.
void add_timelines(const Endpoint& remote, const Query& query, v1::Report& report) {
  constexpr int kMostProcesses = 8;
  for (v1::Process& process : *report.mutable_processes()) {
    if (report.processes_size() > kMostProcesses || !find_summary(process, v1::STAGE_STEADY))
      continue;
    std::vector<Trace> none;
    const auto latest = replayed_report(query, none, [&](profile::Replay& replay) {
      return replay_latest(process.pid(), remote, replay);
    });
    if (latest && !latest->processes().empty() && latest->processes(0).id() == process.id())
      *process.mutable_single_inferences() = latest->processes(0).single_inferences();
  }
}

Result<v1::Report> report_for(const std::string& capture, ProcessChoice& chosen,
                              const Endpoint& remote, const Query& query,
                              std::vector<Trace>& traces) {
  if (!capture.empty()) {
    return replayed_report(query, traces,
                           [&](profile::Replay& replay) { return replay_file(capture, replay); })
        .and_then([&](v1::Report all) { return of_processes(std::move(all), chosen); });
  }
  find_workers(remote, chosen);
  if (needs_traces(query.format) || query.lists_inferences())
    return latest_report(chosen, remote, query, traces);
  v1::GetReportRequest request;
  request.set_code_detail(code_detail_for(query));
  *request.mutable_rows() = rows_for(query);
  Result<v1::Report> report = gather_reports(remote, request, chosen);
  if (report && query.format == Format::kHtml) add_timelines(remote, query, *report);
  if (report && !remote.is_remote()) decode_generated_code(*report);
  if (report && query.needs_limits()) add_limits_with_kept_roofs(query, *report);
  return report;
}

}  // namespace

int report_command(const std::string& capture, ProcessChoice chosen, const Endpoint& remote,
                   Query query) {
  if (const auto valid = prepare_output(query, false); !valid)
    return complain(valid.error(), kBadUsage);
  if (query.format == Format::kPprof && isatty(STDOUT_FILENO))
    return complain({"--format pprof is binary, and not for a terminal; redirect it to a file"},
                    kBadUsage);
  std::vector<Trace> traces;
  const auto report = report_for(capture, chosen, remote, query, traces);
  query.sums_processes = chosen.is_of_several();
  if (!report) return complain(report.error(), exit_code_of(report.error()));
  if (!capture.empty() && report->processes().empty() && is_for_people(query.format))
    return print_out("The capture ends before its first process.\n");
  const auto made = format_report(query, *report, traces);
  if (!made)
    return complain(made.error(), is_export(query.format) || query.explains ? kFailed : kBadUsage);
  print_notes(made->notes);
  return print_out(made->bytes);
}

}  // namespace opstat::client
