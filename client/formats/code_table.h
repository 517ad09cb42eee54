#pragma once

#include "client/analysis/view.h"

namespace opstat::client {

// A view by symbol, line or address, with what a reader must know of it.
std::string code_table(const View& view, const ViewOptions& options);

}  // namespace opstat::client
