// A table's rows under the machine's roofs, as the data of assets/roofline.js.
#pragma once

#include <nlohmann/json.hpp>

#include "client/model/view.h"

namespace opstat::client {

// Its points refer to the view's rows by their indices. It is null if the roofs or the times are
// not known.
nlohmann::json roofline_of(const View& view, const v1::Roofs& roofs);

}  // namespace opstat::client
