// What the screen says of its keys.
#pragma once

#include "client/top/frame.h"
#include "client/top/state.h"

namespace opstat::client::top {

Row key_bar(const State& state, size_t width);
Rows help_rows(size_t width);

}  // namespace opstat::client::top
