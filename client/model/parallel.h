// A team is a thread that makes calls, with the workers that help it. Teams works out the size of a
// process's teams from its threads' CPU time. It then says how well an op uses its team, and which
// thread the others wait for.
#pragma once

#include <map>

#include "client/model/report_row.h"

namespace opstat::client {

// A thread that only logs is no part of a team.
inline bool is_busy(uint64_t cpu_ns, uint64_t busiest_ns) { return cpu_ns >= busiest_ns / 20; }

class Teams {
 public:
  // The thread that works longest in an op, for which the others then wait.
  struct Straggler {
    uint32_t tid = 0;
    uint64_t work_ns = 0;
    double times_mean = 0;
  };

  Teams(const v1::Process& process, v1::Stage stage, std::optional<size_t> cpu_time);

  // The busy threads, for each that makes calls. If it is 1, the others have no answer.
  size_t size() const { return size_; }
  // CPU time without waiting, as a share of what a team has in the row's wall time.
  std::optional<double> efficiency(const ReportRow& row) const;
  // Nothing for an op that several threads call.
  std::optional<Straggler> straggler(const v1::Op& op) const;

 private:
  struct Shares {
    size_t callers = 0;
    uint64_t work_ns = 0;
    Straggler most;
  };

  size_t cpu_time_ = 0;
  size_t size_ = 1;
  std::map<const v1::Op*, Shares> ops_;
};

}  // namespace opstat::client
