#pragma once

#include "client/connect/requests.h"
#include "client/launch/chosen_daemon.h"

namespace opstat::client {

struct RunOptions {
  std::vector<std::string> command;
  CountingOptions counting;
  std::string adapter = "auto";
  std::string report_file;
  std::string output;
  Bounds bounds;
  DaemonOptions daemon;
  bool simulate = false;
  std::string cache;
  std::string gpu_capture;
  std::optional<v1::Roofs> roofs;  // for the capture, in place of the kept ones
  bool has_warmup = false;         // for the GPU capture, --warmup 0 is not the same as none
};

}  // namespace opstat::client
