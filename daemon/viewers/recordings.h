// The viewers that make captures. Each is a run or a watch too, with the same id.
#pragma once

#include "daemon/viewers/recording.h"
#include "daemon/viewers/runs.h"
#include "daemon/viewers/watches.h"

namespace opstat::v1 {
class RecordRequest;
}

namespace opstat::daemon {

class Recordings {
 public:
  Recordings(Registry& registry, Watches& watches, Runs& runs)
      : registry_(registry), watches_(watches), runs_(runs) {}

  // These two are done once the hold is released. confirm() then says how the start went.
  Result<Started> start(const Caller& caller, const v1::RecordRequest& request, const Hold& hold);
  void take_records(ViewerId id, RecordBatch& out, const Hold& hold);
  Result<> confirm(ViewerId id) { return watches_.find(id) ? watches_.confirm(id) : Result<>(); }
  // Only for the caller who started it, and not for a run, which ends with its command.
  void ask_to_stop(const Caller& caller, ViewerId id);
  void end(ViewerId id);

  // For a process whose counting has just begun.
  void add_process(const std::shared_ptr<Process>& process);

 private:
  Result<Started> start_from_past(const Caller& caller, const v1::RecordRequest& request,
                                  const Hold& hold);
  std::shared_ptr<profile::Backlog> backlog_of(const Caller& caller);

  Registry& registry_;
  Watches& watches_;
  Runs& runs_;
  std::map<ViewerId, Recording> recordings_;
  std::map<uid_t, std::weak_ptr<profile::Backlog>> backlogs_;
};

}  // namespace opstat::daemon
