#pragma once

#include "client/model/view.h"
#include "client/render/table/page.h"

namespace opstat::client {

// A view by symbol, line or address, with what a reader must know of it.
Page code_table(const View& view, const Query& query);

}  // namespace opstat::client
