#pragma once

#include <span>

#include "client/render/top/board.h"
#include "client/render/top/fields.h"

namespace opstat::client::top {

// The table of processes, with an arrow at the chosen one.
std::vector<Field> process_fields(std::span<const Board::Entry> entries,
                                  const Board::Entry& chosen);

}  // namespace opstat::client::top
