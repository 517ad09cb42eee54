// A comparison for people. docs/comparing.md describes it.
#pragma once

#include "client/model/compare/gate.h"
#include "client/render/table/page.h"

namespace opstat::client {

// `sides` are the old and the new command or capture.
Page diff_table(const Comparison& comparison, const std::array<std::string, 2>& sides,
                const Query& query);

// The warnings, the refusals and the failures, one sentence each.
std::vector<std::string> verdict_lines(const Comparison& comparison, const Gate& gate);

}  // namespace opstat::client
