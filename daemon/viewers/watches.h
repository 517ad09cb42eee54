// The viewers of running processes. Each has its options counted while it lasts, and gets a report
// of each interval. A recording of a running process is a watch without reports.
#pragma once

#include "daemon/viewers/reports.h"
#include "profile/report/caveat.h"

namespace opstat::v1 {
class WatchRequest;
}

namespace opstat::daemon {

struct Watch {
  bool covers(const Process& process) const;
  bool is_obeyed_by(const Process& process) const;
  std::vector<collectors::Event> events_for(const Process& process) const;
  std::optional<profile::Caveat> why_ignored(const Process& process) const;

  Caller caller;
  uint32_t pid = 0;  // 0 is all that the caller sees
  uint64_t start_ns = 0;
  ViewerOptions wanted{};
  bool reports = true;
  std::shared_ptr<Process> only{};  // the one with that pid
};

class Watches {
 public:
  Watches(Registry& registry, ViewerIds& ids) : registry_(registry), ids_(ids) {}

  Result<ViewerId> start(const Caller& caller, const v1::WatchRequest& request);
  // One that changes nothing, and only takes its place among the user's watches.
  Result<ViewerId> start_passive(const Caller& caller, const std::shared_ptr<Process>& process);
  void report_interval(ViewerId id, ReportJob& job);
  void end(ViewerId id);

  // For a process whose counting has just begun.
  void add_process(Process& process) const;
  Watch* find(ViewerId id) { return watches_.contains(id) ? &watches_.at(id) : nullptr; }

 private:
  Result<> check_room(const Caller& caller) const;

  Registry& registry_;
  ViewerIds& ids_;
  std::map<ViewerId, Watch> watches_;
};

}  // namespace opstat::daemon
