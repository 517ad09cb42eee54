// --tail: each op's slowest calls beside its median ones.
#pragma once

#include "client/model/query.h"
#include "client/model/tail/call_group.h"
#include "profile/capture/replay.h"

namespace opstat::client {

// It keeps what add_tails needs.
profile::Replay::MakeListener listening_for_tails(const Query& query);
// To the replay's own report.
void add_tails(const profile::Replay& replay, const Query& query, v1::Report& report);

// The mean of some calls.
v1::Tail::Calls describe_calls(const CallGroup& group, const profile::Replay::Track& track);

}  // namespace opstat::client
