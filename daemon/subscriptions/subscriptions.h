// What viewers may see and have asked for. All of it runs on the event loop's thread.
#pragma once

#include <future>

#include "daemon/attach/registry.h"

namespace opstat::v1 {
class GetReportRequest;
class Report;
class RunRequest;
class TryEventsReply;
class WatchRequest;
}  // namespace opstat::v1

namespace opstat::daemon {

// Who is calling, from the socket's peer credentials.
struct Caller {
  uid_t uid = 0;
  bool sees_all = false;

  auto operator<=>(const Caller&) const = default;
};

// Errors carry ESRCH for a process that is not there for this caller, EINVAL for a bad request, and
// EAGAIN for a limit.
class Subscriptions {
 public:
  using Id = profile::ViewerId;
  struct Run {
    Id id = 0;
    std::shared_future<void> ended;
  };

  explicit Subscriptions(Registry& registry);

  // Each report's code is still to be named by `naming`, on another thread.
  Result<> report(Caller caller, const v1::GetReportRequest& request, collectors::Naming& naming,
                  v1::Report& out);

  Result<Id> start_watch(Caller caller, const v1::WatchRequest& request);
  // Returns false if this interval is the last.
  bool report_interval(Id id, collectors::Naming& naming, v1::Report& out);

  Result<Run> start_run(Caller caller, const v1::RunRequest& request);
  void report_run(Id id, collectors::Naming& naming, v1::Report& out);
  // Tells the runs whose command has ended.
  void notify_ended();

  void end(Id id);

  // Adds whether one event, or each of a set, can be counted.
  Result<> try_event(const std::string& name, v1::TryEventsReply& out);

 private:
  struct Watch {
    Caller caller;
    uint32_t pid = 0;
    uint64_t start_ns = 0;
    Wish wish{};

    bool covers(const Process& process) const;
  };
  struct Launch {
    Caller caller;
    std::shared_ptr<Family> family;
    std::optional<std::promise<void>> ended;
    bool with_code = false;
  };

  Result<Id> next_id(Caller caller);

  Registry& registry_;
  Id last_id_ = profile::kWholeLife;
  std::map<Id, Watch> watches_;
  std::map<Id, Launch> launches_;
};

}  // namespace opstat::daemon
