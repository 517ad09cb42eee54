#pragma once

#include "client/launch/environment.h"
#include "client/launch/run_options.h"
#include "os/temp_folder.h"

namespace opstat::client {

// For a command that names one of IREE's tools. Dispatches get only samples, so the mode is
// `sampled` unless one is given. The tool would delete a module's shared library before the daemon
// can open that for its symbols, so it is told to keep it in the folder that this returns.
std::optional<os::TempFolder> prepare_iree(RunOptions& options, Environment& environment);

}  // namespace opstat::client
