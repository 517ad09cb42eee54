// The page of `opstat explain`: each phase's rows against their limits, its ceiling, and the
// advice.
#pragma once

#include "client/model/query.h"
#include "client/render/table/page.h"

namespace opstat::client {

Page explanation_of(const v1::Report& report, const Query& query);

}  // namespace opstat::client
