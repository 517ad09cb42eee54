#pragma once

#include "client/render/top/frame.h"
#include "client/render/top/state.h"

namespace opstat::client::top {

// The whole screen. It scrolls the state, to keep the cursor in sight.
ScreenRows lay_out_screen(State& state, Size size);

}  // namespace opstat::client::top
