// --by inference and --by request: the slowest single ones, each set against the median inference
// of its phase. docs/requests.md has the rules.
#pragma once

#include "client/model/query.h"
#include "profile/capture/replay.h"

namespace opstat::client {

// It keeps what add_single_inferences needs.
profile::Replay::MakeListener listening_for_inferences(const Query& query);
// To the replay's own report.
void add_single_inferences(const profile::Replay& replay, const Query& query, v1::Report& report);

// The few that explain most of its extra time, or of all its time if it has no extra. Where no one
// layer stands out, the twins of a block are summed.
std::vector<v1::Inference::Layer> leading_layers(const v1::Inference& inference, size_t most);
bool is_slow(const v1::Inference& inference);

}  // namespace opstat::client
