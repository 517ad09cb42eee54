#include "client/connect/gather.h"

#include "client/connect/discovery.h"
#include "client/model/local_process.h"
#include "client/model/view.h"
#include "os/procfs.h"
#include "os/text.h"

namespace opstat::client {

void merge_reports(v1::Report added, v1::Report& report) {
  if (report.processes().empty()) {
    report = std::move(added);
  } else if (!added.processes().empty()) {
    const int64_t end = std::max(end_of(report), end_of(added));
    report.set_start_unix_ns(std::min(report.start_unix_ns(), added.start_unix_ns()));
    report.set_duration_ns(static_cast<uint64_t>(end - report.start_unix_ns()));
    report.mutable_processes()->MergeFrom(added.processes());
  }
}

Result<v1::Report> gather_reports(const Endpoint& remote, v1::GetReportRequest request,
                                  const ProcessChoice& chosen) {
  request.set_pid(chosen.only_pid());
  if (!chosen.is_of_several()) return gather_reports(remote, request);
  v1::Report all;
  for (const uint32_t pid : chosen.pids()) {
    request.set_pid(pid);
    Result<v1::Report> report = gather_reports(remote, request);
    if (report) merge_reports(std::move(*report), all);
    if (!report && !chosen.is_master(pid)) return report;
  }
  return all;
}

Result<v1::Report> gather_reports(const Endpoint& remote, const v1::GetReportRequest& request) {
  const auto daemons = find_daemons(remote);
  if (!daemons) return fail(daemons.error());
  std::optional<v1::Report> all;
  Error error;
  for (const Endpoint& endpoint : *daemons) {
    auto report = get_report(endpoint, request);
    if (report) {
      merge_reports(std::move(*report), all ? *all : all.emplace());
      continue;
    }
    error = report.error();
    // Another daemon may have the process, and a private one may have just ended with its run.
    if (error.code == 0) return fail(error);
  }
  if (!all) return fail(error);
  return std::move(*all);
}

void find_workers(const Endpoint& remote, ProcessChoice& chosen) {
  const auto listed = [&](uint32_t pid) {
    v1::GetReportRequest request;
    request.set_pid(pid);
    request.set_brief(true);
    return gather_reports(remote, request).value_or(v1::Report());
  };
  const auto may_be_master = [&](uint32_t pid) {
    return ProcessChoice::may_be_master(listed(pid), pid);
  };
  if (std::ranges::any_of(chosen.pids(), may_be_master)) chosen.find_workers(listed(0));
}

void add_arguments(v1::Report& report) {
  constexpr size_t kMostBytes = 4096;
  for (v1::Process& process : *report.mutable_processes()) {
    const uint32_t pid = local_pid_of(process);
    if (!pid) continue;
    const std::string line =
        os::read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("").substr(0, kMostBytes);
    for (const std::string_view word : os::split(line, '\0')) {
      if (!word.empty()) process.add_arguments(os::valid_utf8(word));
    }
  }
}

}  // namespace opstat::client
