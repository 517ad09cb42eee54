// What a process adds to its profile's report: who it is, and how far it could be counted.
#pragma once

#include "daemon/processes/process.h"
#include "opstat/v1/report.pb.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {

// What a report is to hold.
struct ReportOptions {
  profile::ViewerId viewer = profile::kWholeLife;
  bool brief = false;
  bool with_code = false;
  profile::RowChoice rows{};
  std::vector<collectors::Event> events{};  // the viewer's, in the place of the process's own
};

// All that one process's report is made from. Any thread may use it.
struct ProcessSnapshot {
  // Fills in `out`, as profile::describe does. Its code has names once `naming` has finished.
  void describe(
      collectors::Naming& naming, const std::function<void()>& on_rows = [] {});

  v1::Process out;
  profile::ReportContext context;
  profile::Snapshot sums;
  profile::SharedVector<ThreadFacts> threads{};
  std::optional<collectors::AddressSpace::Places> code{};
  std::vector<profile::Caveat> last_caveats{};
  uint64_t cpu_ns = 0;  // of its whole life
};

// The process's counters must have been read, and its profile have caught up to `now`.
ProcessSnapshot snapshot_of(Process& process, const ReportOptions& options, uint64_t now);

// The part of a report that the profile does not know, but for the list of threads.
profile::ReportContext describe_process(Process& process, const ReportOptions& options,
                                        uint64_t now, v1::Process& out);
void describe_quota(Process& process, uint64_t from_ns, uint64_t until_ns, v1::Process& out);

}  // namespace opstat::daemon
