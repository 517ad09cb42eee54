#pragma once

#include <string>
#include <vector>

namespace opstat::client {

using Cells = std::vector<std::string>;

// Quoted where it must be, and never a formula or a terminal's command.
std::string text_cell(std::string_view text);
std::string csv_line(const Cells& cells);

}  // namespace opstat::client
