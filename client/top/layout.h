#pragma once

#include "client/top/frame.h"
#include "client/top/state.h"

namespace opstat::client::top {

// The whole screen. It scrolls the state, to keep the cursor in sight.
Rows lay_out_screen(State& state, Size size);

}  // namespace opstat::client::top
