// The parts of a Page as the data of assets/main.js and assets/table.js.
#pragma once

#include <nlohmann/json.hpp>

#include "client/render/table/page.h"

namespace opstat::client {

nlohmann::json block_of(const Page::Part& part);

}  // namespace opstat::client
