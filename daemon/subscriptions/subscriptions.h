// What viewers may see and have asked for. All of it runs on the event loop's thread.
#pragma once

#include <future>

#include "daemon/attach/registry.h"
#include "daemon/subscriptions/draft.h"
#include "daemon/subscriptions/recording.h"

namespace opstat::v1 {
class GetReportRequest;
class RecordRequest;
class RunRequest;
class TryEventsReply;
class WatchRequest;
}  // namespace opstat::v1

namespace opstat::daemon {

// Errors carry ESRCH for a process that is not there for this caller, EINVAL for a bad request,
// EACCES for what the caller may not ask for, and EAGAIN for a limit.
class Subscriptions {
 public:
  using Id = profile::ViewerId;
  struct Started {
    Id id = 0;
    std::shared_future<void> ended;  // only of a run
  };

  explicit Subscriptions(Registry& registry);

  Result<> report(const Caller& caller, const v1::GetReportRequest& request, Draft& draft);

  Result<Id> start_watch(const Caller& caller, const v1::WatchRequest& request);
  void report_interval(Id id, Draft& draft);

  Result<Started> start_run(const Caller& caller, const v1::RunRequest& request);
  void report_run(Id id, Draft& draft);
  // Tells the runs whose command has ended.
  void notify_ended();

  Result<Started> start_recording(const Caller& caller, const v1::RecordRequest& request);
  void take_records(Id id, RecordBatch& out);
  void stop_recording(const Caller& caller, Id id);

  void end(Id id);

  // Adds whether one event, or each of a set, can be counted.
  Result<> try_event(const Caller& caller, const std::string& name, v1::TryEventsReply& out);

 private:
  struct Watch {
    Caller caller;
    uint32_t pid = 0;
    uint64_t start_ns = 0;
    Wish wish{};
    bool reports = true;              // or else it is a recording's
    std::shared_ptr<Process> only{};  // the one with that pid

    bool covers(const Process& process) const;
    bool is_obeyed_by(const Process& process) const;
    std::vector<collectors::Event> events_for(const Process& process) const;
    std::optional<std::string> why_ignored(const Process& process) const;
  };
  struct Launch {
    std::shared_ptr<Family> family;
    std::optional<std::promise<void>> ended;
    bool with_code = false;
  };

  static tl::unexpected<Error> not_counted(uint32_t pid);
  Result<> check_watches(const Caller& caller) const;
  using Describe = std::function<void(Process&, v1::Process& out)>;
  void add_steps(const Processes& processes, Draft& draft, const Describe& describe);
  void add_whole_lives(const Processes& processes, const ReportOptions& options, Draft& draft);
  std::shared_ptr<profile::Backlog> backlog_of(const Caller& caller);
  Result<Started> record_past(const Caller& caller, const v1::RecordRequest& request);

  Registry& registry_;
  Id last_id_ = profile::kWholeLife;
  std::map<Id, Watch> watches_;
  std::map<Id, Launch> launches_;
  std::map<Id, Recording> recordings_;  // each has a watch or a launch too
  std::map<uid_t, std::weak_ptr<profile::Backlog>> backlogs_;
};

}  // namespace opstat::daemon
