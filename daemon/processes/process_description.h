// What a process adds to its profile's report: who it is, and how far it could be counted.
#pragma once

#include "daemon/processes/process.h"

namespace opstat::daemon {

// What a report is to hold.
struct ReportOptions {
  profile::ViewerId viewer = profile::kWholeLife;
  bool brief = false;
  collectors::Naming* naming = nullptr;     // gets the sampled code; without it there is none
  std::vector<collectors::Event> events{};  // the viewer's, in the place of the process's own
};

// The whole report. The process's counters must have been read, and its profile have caught up to
// `now`, in the same time slice.
void report_process(Process& process, const ReportOptions& options, uint64_t now, v1::Process& out);

// The part of a report that the profile does not know.
profile::ReportContext describe_process(Process& process, const ReportOptions& options,
                                        uint64_t now, v1::Process& out);
void describe_quota(Process& process, uint64_t from_ns, uint64_t until_ns, v1::Process& out);
std::function<void(profile::CodeId, v1::Code&)> code_describer(Process& process,
                                                               collectors::Naming& naming);

}  // namespace opstat::daemon
