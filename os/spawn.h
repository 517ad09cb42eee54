#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::os {

struct SpawnOptions {
  // The helper gets these as descriptors 3, 4 and so on.
  std::vector<int> fds;
  // In a session of its own and with only standard error, so that it neither gets the terminal's
  // signals nor holds a pipeline open.
  bool background = true;
};

// Starts one of opstat's helpers. A name without a slash is looked for in PATH.
Result<pid_t> spawn(const std::vector<std::string>& command, const SpawnOptions& options);

// Returns the status as waitpid gives it.
int wait_for(pid_t pid);

// The null-terminated array that exec takes. It points into `words`.
std::vector<char*> c_strings(const std::vector<std::string>& words);

}  // namespace opstat::os
