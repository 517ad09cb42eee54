// The nested ops with each of their sizes, as the data of assets/icicle.js.
#pragma once

#include "client/model/view.h"
#include "client/render/html/op_list.h"

namespace opstat::client {

// Of a view that is a tree.
nlohmann::json icicle_of(const View& tree, OpList& ops);

}  // namespace opstat::client
