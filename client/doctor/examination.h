// What `opstat doctor` finds: the machine's settings, and the counts of its self-tests.
#pragma once

#include <map>
#include <optional>

#include "opstat/v1/report.pb.h"
#include "os/error.h"

namespace opstat::client {

struct DaemonOptions;

struct Examination {
  // The report of one process, or why there is none.
  using Run = Result<v1::Report>;

  std::string cpu;
  bool has_pmu = false;
  bool hybrid = false;
  int paranoid = 0;
  bool privileged = false;  // this process may count at that level all the same
  bool seccomp = false;
  bool watchdog = false;
  uint64_t max_sample_rate = 0;
  std::string register_switch;  // the command that turns register access on; empty if it is on
  uint64_t lockable_bytes = 0;
  uint64_t descriptors = 0;
  std::string service_folder;
  bool service = false;
  bool by_broker = false;  // the self-tests were counted by the service, or through sudo

  Run exact;    // of run_self_test, with so few events that any PMU holds them together
  Run sampled;  // of run_sampled_self_test, as the service counts: sampled, with the default events
  std::optional<Run> dram_bytes;    // of run_self_test, if opstat has a code for that event here
  std::map<std::string, Run> sets;  // of run_self_test, for each set of events
};

// It runs the self-tests. Those of `sets` run only `in_full`.
Examination examine(const DaemonOptions& options, bool in_full);

}  // namespace opstat::client
