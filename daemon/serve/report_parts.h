// Sends a report in parts that each fit gRPC's default limit, as its rows are made. So the daemon
// never holds more of a report than one part.
#pragma once

#include "daemon/viewers/report_job.h"
#include "opstat/v1/service.pb.h"

namespace opstat::daemon {

class ReportParts {
 public:
  using Write = std::function<bool(const v1::ReportPart&)>;

  ReportParts(const ReportJob& job, Write write) : job_(job), write_(std::move(write)) {}

  // Of the job's latest step. These return false once `write` has.
  bool add(std::vector<ProcessSnapshot> processes, bool with_lines);
  bool finish();

 private:
  // Moves the ops and rows out of `process`, and the first time all else but its threads and code.
  void take(v1::Process& process, bool is_first);
  template <typename List>
  void move_all(List& list, List* (v1::Process::*to)(), const std::string& id);
  void make_room(size_t bytes, const std::string& id);
  void send();

  const ReportJob& job_;
  Write write_;
  v1::ReportPart part_;
  size_t bytes_ = 0;
  bool is_open_ = true;
};

}  // namespace opstat::daemon
