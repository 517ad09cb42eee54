#include "client/connect/gather.h"

#include "client/connect/discovery.h"
#include "client/model/view.h"

namespace opstat::client {
namespace {

void merge(v1::Report added, v1::Report& report) {
  if (report.processes().empty()) {
    report = std::move(added);
  } else if (!added.processes().empty()) {
    const int64_t end = std::max(end_of(report), end_of(added));
    report.set_start_unix_ns(std::min(report.start_unix_ns(), added.start_unix_ns()));
    report.set_duration_ns(static_cast<uint64_t>(end - report.start_unix_ns()));
    report.mutable_processes()->MergeFrom(added.processes());
  }
}

}  // namespace

Result<v1::Report> gather_reports(const Endpoint& remote, const v1::GetReportRequest& request) {
  const auto daemons = find_daemons(remote);
  if (!daemons) return fail(daemons.error());
  std::optional<v1::Report> all;
  Error error;
  for (const Endpoint& endpoint : *daemons) {
    auto report = get_report(endpoint, request);
    if (report) {
      merge(std::move(*report), all ? *all : all.emplace());
      continue;
    }
    error = report.error();
    // Another daemon may have the process, and a private one may have just ended with its run.
    if (error.code == 0) return fail(error);
  }
  if (!all) return fail(error);
  return std::move(*all);
}

}  // namespace opstat::client
