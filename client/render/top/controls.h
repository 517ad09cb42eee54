// What each key does.
#pragma once

#include "client/render/top/key.h"
#include "client/render/top/state.h"

namespace opstat::client::top {

// What a key asks for beyond a change of the state.
enum class Request : uint8_t { kNone, kQuit, kRecord };

Request press(State& state, const Key& key);

}  // namespace opstat::client::top
