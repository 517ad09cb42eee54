// Reports and comparisons as one page that needs no network. docs/html.md describes it.
#pragma once

#include "client/model/compare/gate.h"

namespace opstat::client {

std::string html_of(const v1::Report& report, const Query& query);
// `sides` are the old and the new command or capture.
std::string html_of(const Comparison& comparison, const Gate& gate,
                    const std::array<std::string, 2>& sides, const Query& query);

}  // namespace opstat::client
