#pragma once

#include <fmt/core.h>

#include "opstat/v1/report.pb.h"
#include "os/procfs.h"

namespace opstat::client {

// Whether this pid in our /proc is the process with that id, as far as their start times tell.
inline bool has_id(uint32_t pid, const std::string& id) {
  const auto stat = os::task_stat(pid, pid);
  return stat && id.ends_with(fmt::format("-{}", stat->start_ticks));
}

// A running process's pid in our /proc, which in a container is not the daemon's pid. Or else 0.
inline uint32_t local_pid_of(const v1::Process& process) {
  for (const uint32_t pid : {process.pid(), process.own_pid()}) {
    if (process.running() && has_id(pid, process.id())) return pid;
  }
  return 0;
}

}  // namespace opstat::client
