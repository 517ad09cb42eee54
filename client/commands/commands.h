// Each command returns the exit code, and has said why if that is not 0.
#pragma once

#include <cstdint>

#include "client/formats/printer.h"

namespace opstat::client {

inline constexpr int kFailed = 1;
inline constexpr int kBadUsage = 2;

struct RunOptions {
  std::vector<std::string> command;
  std::string events;
  std::string mode = "exact";
  std::string scope = "process";
  std::string adapter = "auto";
  std::string report_file;
  bool private_daemon = false;
  bool sudo = false;
};

struct WatchOptions {
  std::string interval = "1s";
  uint64_t count = 0;  // 0 is no end
};

// A pid of 0 is all processes.
int run_command(const RunOptions& options, const OutputOptions& output);
int ps_command(const OutputOptions& output);
int report_command(uint32_t pid, const OutputOptions& output);
int watch_command(uint32_t pid, const WatchOptions& options, const OutputOptions& output);

}  // namespace opstat::client
