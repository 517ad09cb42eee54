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
  profile::RowChoice rows{};
  std::optional<Error> failure{};  // why it could not start
};

class Watches {
 public:
  Watches(Registry& registry, ViewerIds& ids) : registry_(registry), ids_(ids) {}

  // The watch has started once the hold is released, and confirm() then says how that went. With a
  // pid, `on_start` is called at the moment from which it counts.
  using OnStart = std::function<void(ViewerId, Watch&)>;
  Result<ViewerId> start(const Caller& caller, const v1::WatchRequest& request, const Hold& hold,
                         const OnStart& on_start = {});
  // It ends one that has failed.
  Result<> confirm(ViewerId id);
  // One that changes nothing, and only takes its place among the user's watches.
  Result<ViewerId> start_passive(const Caller& caller, const std::shared_ptr<Process>& process);
  void report_interval(ViewerId id, ReportJob& job);
  void end(ViewerId id);

  // For a process whose counting has just begun.
  void add_process(Process& process) const;
  Watch* find(ViewerId id) { return watches_.contains(id) ? &watches_.at(id) : nullptr; }

 private:
  Result<> check_room(const Caller& caller) const;
  void join(ViewerId id, Family& family, const Hold& hold, const OnStart& on_start);

  Registry& registry_;
  ViewerIds& ids_;
  std::map<ViewerId, Watch> watches_;
};

}  // namespace opstat::daemon
