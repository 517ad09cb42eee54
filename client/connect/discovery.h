// Where daemons are: the service's folder, and those of the private ones that `opstat run` starts.
#pragma once

#include <string>
#include <vector>

#include "client/connect/endpoint.h"
#include "os/error.h"

namespace opstat::client {

bool has_daemon(const std::string& folder);

// The one that is asked for if it is remote, or the service if $OPSTAT_DIR names one; otherwise
// that and this user's private daemons. Never none.
Result<std::vector<Endpoint>> find_daemons(const Endpoint& asked);

// Makes a new, empty folder where find_daemons looks.
Result<std::string> make_private_folder();

}  // namespace opstat::client
