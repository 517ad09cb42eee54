// Few machines can count dram-bytes, so `explain` adds the event only where opstat has a code for
// it, and `doctor` also asks the daemon to try it.
#pragma once

#include "os/error.h"

namespace opstat::client {

struct DaemonOptions;

// Whether this machine has a PMU, and opstat a code for its CPU. It opens nothing.
bool has_code_for_dram_bytes();

// Whether the daemon that `options` choose can count it. The error says why not. It asks the daemon
// only where there is a code, since a hypervisor may refuse that code.
Result<> try_dram_bytes(const DaemonOptions& options);

}  // namespace opstat::client
