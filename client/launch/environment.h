#pragma once

#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::client {

// Our own environment, with what leads the command to the daemon and, if asked, loads the adapters.
Result<std::vector<std::string>> command_environment(const std::string& daemon_folder,
                                                     bool adapters);

}  // namespace opstat::client
