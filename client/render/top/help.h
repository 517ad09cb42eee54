// What the screen says of its keys.
#pragma once

#include "client/render/top/frame.h"
#include "client/render/top/state.h"

namespace opstat::client::top {

ScreenRow key_bar(const State& state, size_t width);
ScreenRows help_rows(size_t width);

}  // namespace opstat::client::top
