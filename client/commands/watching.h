// What `watch` and `top` share: checking their options, and asking a daemon for the chosen
// processes.
#pragma once

#include "client/commands/commands.h"
#include "client/connect/connection.h"

namespace opstat::client {

// Also finds the workers of a master.
Result<> prepare_watching(ProcessChoice& chosen, const WatchOptions& options, const Query& query);

// A pid that tells which daemon to watch, or 0.
uint32_t any_pid(const ProcessChoice& chosen);
// Without its rows and code. For several processes it asks for all, and drop_others() must follow.
v1::WatchRequest watch_request(const ProcessChoice& chosen, const WatchOptions& options);

}  // namespace opstat::client
