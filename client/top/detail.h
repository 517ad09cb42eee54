#pragma once

#include "client/top/frame.h"
#include "client/top/state.h"

namespace opstat::client::top {

// What Enter opens: an op's shapes, threads and hot symbols. The state has a listing and a detail.
Rows detail_rows(const State& state, size_t width);

}  // namespace opstat::client::top
