#include "client/render/data/csv_cells.h"

#include <fmt/format.h>

#include "os/text.h"

namespace opstat::client {

std::string text_cell(std::string_view text) {
  Cells lines;
  for (const std::string_view line : os::split(text, '\n')) lines.push_back(os::printable(line));
  std::string cell = fmt::format("{}", fmt::join(lines, "\n"));
  // A spreadsheet would run it as a formula.
  if (os::trim(cell).find_first_of("=+-@") == 0) cell.insert(cell.begin(), '\'');
  if (cell.find_first_of(",;\"\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_line(const Cells& cells) { return fmt::format("{}\n", fmt::join(cells, ",")); }

}  // namespace opstat::client
