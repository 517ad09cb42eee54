// --tail: each op's slowest calls beside its median ones.
#pragma once

#include "client/model/query.h"
#include "profile/capture/replay.h"

namespace opstat::client {

// One that keeps what add_tails needs.
profile::Replay replay_for_tails();
// To the replay's own report.
void add_tails(const profile::Replay& replay, const Query& query, v1::Report& report);

}  // namespace opstat::client
