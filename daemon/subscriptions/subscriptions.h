// What viewers may see and have asked for. All of it runs on the event loop's thread.
#pragma once

#include <future>

#include "daemon/attach/registry.h"
#include "daemon/subscriptions/recording.h"

namespace opstat::v1 {
class GetReportRequest;
class RecordRequest;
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
  struct Started {
    Id id = 0;
    std::shared_future<void> ended;  // only of a run
  };

  explicit Subscriptions(Registry& registry);

  // Each report's code is still to be named by `naming`, on another thread.
  Result<> report(Caller caller, const v1::GetReportRequest& request, collectors::Naming& naming,
                  v1::Report& out);

  Result<Id> start_watch(Caller caller, const v1::WatchRequest& request);
  // Returns false if this interval is the last.
  bool report_interval(Id id, collectors::Naming& naming, v1::Report& out);

  Result<Started> start_run(Caller caller, const v1::RunRequest& request);
  void report_run(Id id, collectors::Naming& naming, v1::Report& out);
  // Tells the runs whose command has ended.
  void notify_ended();

  Result<Started> start_recording(Caller caller, const v1::RecordRequest& request);
  void take_records(Id id, RecordBatch& out);
  void stop_recording(Caller caller, Id id);

  void end(Id id);

  // Adds whether one event, or each of a set, can be counted.
  Result<> try_event(const std::string& name, v1::TryEventsReply& out);

 private:
  struct Watch {
    Caller caller;
    uint32_t pid = 0;
    uint64_t start_ns = 0;
    Wish wish{};
    bool reports = true;  // or else it is a recording's

    bool covers(const Process& process) const;
    bool is_obeyed_by(const Process& process) const;
    std::vector<collectors::Event> events_for(const Process& process) const;
    std::optional<std::string> why_ignored(const Process& process) const;
  };
  struct Launch {
    Caller caller;
    std::shared_ptr<Family> family;
    std::optional<std::promise<void>> ended;
    bool with_code = false;
  };

  static tl::unexpected<Error> not_counted(uint32_t pid);
  Result<Id> next_id(Caller caller);
  Result<> check_watches(Caller caller) const;
  std::shared_ptr<Process> latest(const Watch& watch) const;
  std::shared_ptr<profile::Backlog> backlog_of(Caller caller);
  Result<Started> record_past(Caller caller, const v1::RecordRequest& request);

  Registry& registry_;
  Id last_id_ = profile::kWholeLife;
  std::map<Id, Watch> watches_;
  std::map<Id, Launch> launches_;
  std::map<Id, Recording> recordings_;  // each has a watch or a launch too
  std::map<uid_t, std::weak_ptr<profile::Backlog>> backlogs_;
};

}  // namespace opstat::daemon
