#pragma once

#include "client/model/view.h"
#include "client/render/table/page.h"

namespace opstat::client {

// A view's rows, with the rows that make them add up to the total. Per inference, if it has any.
Page op_table(const View& view, const Query& query);

}  // namespace opstat::client
