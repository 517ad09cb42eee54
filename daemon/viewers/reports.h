// Adds the steps to a job that report on some processes.
#pragma once

#include "daemon/viewers/report_job.h"
#include "daemon/viewers/requests.h"

namespace opstat::v1 {
class GetReportRequest;
}

namespace opstat::daemon {

// Each process is given to `take` when it is current, with the time that it is current to.
void add_report_steps(Registry& registry, const Processes& processes, ReportJob& job,
                      const std::function<void(Process&, uint64_t now)>& take);

// Of all that each process has counted. The caveats are for the first.
void add_whole_lives(Registry& registry, const Processes& processes, const ReportOptions& options,
                     ReportJob& job, const std::vector<profile::Caveat>& caveats = {});

// For `opstat report` and `opstat ps`.
Result<> start_report(Registry& registry, const Caller& caller, const v1::GetReportRequest& request,
                      ReportJob& job);

}  // namespace opstat::daemon
