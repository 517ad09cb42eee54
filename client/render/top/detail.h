#pragma once

#include "client/render/top/frame.h"
#include "client/render/top/state.h"

namespace opstat::client::top {

// What Enter opens: an op's shapes, threads and hot symbols. The state has a listing and a detail.
ScreenRows detail_rows(const State& state, size_t width);

}  // namespace opstat::client::top
