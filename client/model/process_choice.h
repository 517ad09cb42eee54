// Which processes --pid stands for. The master of a pre-fork server, such as gunicorn, runs no
// inference itself, so its pid stands for its children too.
#pragma once

#include <set>
#include <vector>

#include "opstat/v1/report.pb.h"

namespace opstat::client {

class ProcessChoice {
 public:
  // Without pids it is of all processes.
  // For scripts, a process without markers that is being counted stands only for itself.
  ProcessChoice(const std::vector<uint32_t>& pids, bool is_for_scripts)
      : pids_(pids.begin(), pids.end()), is_for_scripts_(is_for_scripts) {}

  // Whether a pid may be a master's, as far as a report with that pid's process, if any, tells.
  static bool may_be_master(const v1::Report& report, uint32_t pid);
  // Takes a report of all processes, which may be brief.
  void find_workers(const v1::Report& report);

  bool is_of_several() const { return pids_.size() > 1 || !masters_.empty(); }
  // The pids that were given, and those of the workers that were found.
  const std::set<uint32_t>& pids() const { return pids_; }
  bool is_master(uint32_t pid) const { return masters_.contains(pid); }
  // For a request to a daemon: 0 unless it is of one process.
  uint32_t only_pid() const { return pids_.size() == 1 ? *pids_.begin() : 0; }

  // A master's later workers are among those that stay.
  void drop_others(v1::Report& report) const;

 private:
  std::set<uint32_t> pids_;
  std::set<uint32_t> masters_;
  bool is_for_scripts_;
};

}  // namespace opstat::client
