// Each command returns the exit code, and has said why if that is not 0.
#pragma once

#include <cstdint>

#include "client/launch/run_options.h"
#include "client/model/process_choice.h"
#include "client/model/query.h"

namespace opstat::client {

inline constexpr int kFailed = 1;
inline constexpr int kBadUsage = 2;
// For opstat's own failure while it runs a command, as env and timeout have it.
inline constexpr int kOwnFailure = 125;

// For an error of the daemon's. It alone knows its machine's events.
inline int exit_code_of(const Error& error) { return error.code == EINVAL ? kBadUsage : kFailed; }

struct WatchOptions {
  uint64_t interval_ns = 1'000'000'000;
  uint64_t count = 0;  // 0 is no end
  CountingOptions counting;
  DaemonOptions daemon;
};

struct RecordOptions {
  std::string output;
  Bounds bounds;
  uint64_t last_ns = 0;
  int memory_fd = -1;  // the process's /proc/PID/mem, if it is open already
  CountingOptions counting;
  DaemonOptions daemon;
};

// For diff and compare.
struct DiffOptions {
  std::string old_side;
  std::string new_side;
  std::vector<std::string> rules;
  std::string metric;
  bool per_inference = false;
  bool force = false;
  uint32_t runs = 0;  // 0 is as many as the noise calls for
};

int run_command(RunOptions options, Query query);
// The two halves of run_command. The first also completes the options and the query.
Result<> check_run(RunOptions& options, Query& query);
int run_checked(const RunOptions& options, const Query& query);
int events_command(const DaemonOptions& options);
int roofs_command(Format format);
Result<v1::Roofs> kept_or_new_roofs();
// Of the command in `options`, or of the capture, or else of running processes.
int explain_command(RunOptions options, const std::string& capture, const ProcessChoice& chosen,
                    Query query);
int doctor_command(const DaemonOptions& options, Format format);
// An overhead of 0 is no budget.
int env_command(const std::string& adapters, double overhead_percent, bool exported);
int ps_command(const Endpoint& remote, const Query& query);
int record_command(uint32_t pid, const RecordOptions& options);
int record_parent_command(RecordOptions options);
// A list of events with task-clock among them, which `explain` needs.
std::string with_cpu_time(const std::string& events);
int calls_command(const std::string& path, Format format);
int diff_command(const DiffOptions& options, const Query& query);
int compare_command(const DiffOptions& options, RunOptions run, const Query& query);
// Of a capture, if there is one.
int report_command(const std::string& capture, ProcessChoice chosen, const Endpoint& remote,
                   Query query);
int top_command(ProcessChoice processes, const WatchOptions& options, const Query& query);
int watch_command(ProcessChoice chosen, const WatchOptions& options, Query query);

}  // namespace opstat::client
