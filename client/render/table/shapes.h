#pragma once

#include <string>
#include <string_view>

namespace opstat::client {

// For a table's cell: the first input whose size varies, or else the first but a bias.
// "f32[1,3,224,224]" becomes 1x3x224x224, and other data types are named. Other text stays as it
// is.
std::string compact_shape(std::string_view shape);

}  // namespace opstat::client
