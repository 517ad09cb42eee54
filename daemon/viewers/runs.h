// The commands that `opstat run` has launched. Each is counted, with its children, from its exec
// on.
#pragma once

#include <future>

#include "daemon/viewers/reports.h"

namespace opstat::v1 {
class RunRequest;
}

namespace opstat::daemon {

struct Started {
  ViewerId id = 0;
  std::shared_future<void> ended;  // only of a run
};

class Runs {
 public:
  Runs(Registry& registry, ViewerIds& ids) : registry_(registry), ids_(ids) {}

  Result<Started> start(const Caller& caller, const v1::RunRequest& request);
  void report(ViewerId id, ReportJob& job);
  void end(ViewerId id);
  // Tells the runs whose command has ended.
  void notify_ended();

  std::shared_ptr<Family> family_of(ViewerId id) const {
    return runs_.contains(id) ? runs_.at(id).family : nullptr;
  }

 private:
  struct Run {
    std::shared_ptr<Family> family;
    std::optional<std::promise<void>> ended;
    ReportOptions options;
  };

  Registry& registry_;
  ViewerIds& ids_;
  std::map<ViewerId, Run> runs_;
};

}  // namespace opstat::daemon
