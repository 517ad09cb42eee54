// Each command returns the exit code, and has said why if that is not 0.
#pragma once

#include <cstdint>

#include "client/connect/requests.h"
#include "client/formats/printer.h"

namespace opstat::client {

inline constexpr int kFailed = 1;
inline constexpr int kBadUsage = 2;

struct DaemonOptions {
  bool private_daemon = false;
  bool sudo = false;
};

struct RunOptions {
  std::vector<std::string> command;
  CountingOptions counting;
  std::string adapter = "auto";
  std::string report_file;
  DaemonOptions daemon;
  bool simulate = false;
  std::string cache;
};

struct WatchOptions {
  std::string interval = "1s";
  uint64_t count = 0;  // 0 is no end
  CountingOptions counting;
  DaemonOptions daemon;
};

// A pid of 0 is all processes.
int run_command(RunOptions options, const OutputOptions& output);
int events_command(const DaemonOptions& options);
int doctor_command(const DaemonOptions& options);
int env_command(const std::string& adapters, bool exported);
int ps_command(const OutputOptions& output);
int report_command(uint32_t pid, const OutputOptions& output);
int watch_command(uint32_t pid, const WatchOptions& options, const OutputOptions& output);

}  // namespace opstat::client
