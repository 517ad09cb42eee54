#pragma once

#include "client/commands/commands.h"
#include "client/launch/environment.h"
#include "os/fd.h"
#include "os/temp_folder.h"

namespace opstat::client {

// What must last while the command runs.
struct IreeFiles {
  os::Fd profile{};
  std::optional<os::TempFolder> libraries{};
};

// If the command runs a module on the CPU with one of IREE's tools, has that write the profile that
// the adapter reads. Dispatches get only samples, so the mode is then `sampled` unless one is
// given.
IreeFiles prepare_iree(RunOptions& options, Environment& environment);

}  // namespace opstat::client
