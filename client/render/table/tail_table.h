#pragma once

#include "client/model/query.h"
#include "client/render/table/page.h"

namespace opstat::client {

// For --tail: two rows for each op whose slowest calls stand out, and notes on them.
Page tail_table(const v1::Process& process, const Query& query);

}  // namespace opstat::client
