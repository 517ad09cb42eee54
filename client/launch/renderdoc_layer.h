#pragma once

#include "client/launch/environment.h"

namespace opstat::client {

// Whether the Vulkan loader of a command with this environment will find RenderDoc's layer.
bool has_renderdoc_layer(const Environment& environment);

}  // namespace opstat::client
