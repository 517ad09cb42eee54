#pragma once

#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "os/error.h"
#include "os/fd.h"

namespace opstat::client {

// The command of `opstat run`. It is held before its exec until counting is ready.
class Child {
 public:
  // Must come before this process starts any thread. From here until the command has ended, signals
  // that are sent to this process are for the command.
  static Result<Child> fork_held(const std::vector<std::string>& command,
                                 const std::vector<std::string>& environment);

  pid_t pid() const { return pid_; }

  // Lets it exec, and returns its status as waitpid gives it. Without this it never runs.
  // `on_exec` hears whether that went well. The ended process stays in /proc while this lives, so
  // that a daemon without perf_event_open can read its totals there.
  Result<int> run(const std::function<void(bool)>& on_exec = {});

 private:
  int wait_passing_signals() const;

  std::string name_;
  pid_t pid_ = 0;
  os::Fd socket_;
  sigset_t old_mask_{};
  std::shared_ptr<void> reaper_;
};

// Such as "exit status 3" or "SIGKILL"; empty for success.
std::string failure_of(int status);

// Returns the command's exit code, or dies of the signal that it died of.
int end_like(int status);

}  // namespace opstat::client
