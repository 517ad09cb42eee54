#pragma once

#include "client/model/view.h"
#include "client/render/table/page.h"

namespace opstat::client {

// The ops that lose most time to uneven work, each with its slowest thread. Nothing without a team.
Page straggler_table(const View& of_threads, const Query& query);

}  // namespace opstat::client
