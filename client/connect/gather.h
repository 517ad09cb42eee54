// One report from every daemon that there is.
#pragma once

#include "client/connect/connection.h"
#include "client/model/process_choice.h"

namespace opstat::client {

Result<v1::Report> gather_reports(const Endpoint& remote, const v1::GetReportRequest& request);

Result<v1::Report> gather_reports(const Endpoint& remote, v1::GetReportRequest request,
                                  const ProcessChoice& chosen);
// Adds the processes of another report, and widens the window to hold both.
void merge_reports(v1::Report added, v1::Report& report);

// Asks the daemons whether any of the pids is a master's. If none answers, none is.
void find_workers(const Endpoint& remote, ProcessChoice& chosen);

// Reads the command lines of running processes from /proc, for a report of this machine. They may
// hold secrets, so a daemon neither keeps nor sends them.
void add_arguments(v1::Report& report);

}  // namespace opstat::client
