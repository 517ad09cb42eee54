// The formats of a comparison. docs/comparing.md describes them.
#pragma once

#include "client/compare/gate.h"
#include "client/formats/page.h"

namespace opstat::client {

// `sides` are the old and the new command or capture.
Page diff_table(const Comparison& comparison, const std::array<std::string, 2>& sides,
                const ViewOptions& options);
std::string diff_json(const Comparison& comparison, const Gate& gate);
std::string diff_csv(const Comparison& comparison);

// The warnings, the refusals and the failures, one sentence each.
std::vector<std::string> verdict_lines(const Comparison& comparison, const Gate& gate);

}  // namespace opstat::client
