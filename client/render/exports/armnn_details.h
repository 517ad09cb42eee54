#pragma once

#include <nlohmann/json.hpp>

#include "profile/names.h"

namespace opstat::client {

// An operator's details as Arm NN names them, as far as its own and its shape tell. All are
// strings.
nlohmann::ordered_json armnn_details_of(const profile::Op& op, const std::string& shape);

}  // namespace opstat::client
