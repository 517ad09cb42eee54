// Adds the steps to a job that report on some processes.
#pragma once

#include "daemon/processes/process_description.h"
#include "daemon/viewers/report_job.h"
#include "daemon/viewers/requests.h"

namespace opstat::v1 {
class GetReportRequest;
}

namespace opstat::daemon {

// One step for each family, which catches up first, and one for each process that has finished.
void add_report_steps(Registry& registry, const Processes& processes, ReportJob& job,
                      const std::function<void(Process&, v1::Process& out)>& describe);

// Of all that each process has counted.
void add_whole_lives(Registry& registry, const Processes& processes, const ReportOptions& options,
                     ReportJob& job);

// For `opstat report` and `opstat ps`.
Result<> start_report(Registry& registry, const Caller& caller, const v1::GetReportRequest& request,
                      ReportJob& job);

}  // namespace opstat::daemon
