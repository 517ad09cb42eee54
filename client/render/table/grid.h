// Lays columns and paragraphs out in 100 terminal columns. All text is made printable here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace opstat::client {

inline constexpr size_t kPageWidth = 100;

struct Column {
  enum class Kind : uint8_t {
    kText,    // may be shortened; the first column is always kept
    kNumber,  // goes on in a second block if the first is full
    kExtra,   // a number that is left out if there is no room
  };

  bool is_empty() const {
    return std::all_of(cells.begin(), cells.end(), [](const auto& cell) { return cell.empty(); });
  }

  std::string heading;
  Kind kind = Kind::kNumber;
  std::vector<std::string> cells;
  // If that saves a second block, columns are left out from the highest of these down to 1.
  int spare = 0;
  int worth = 0;  // of the extras, those with the least are left out first, from the right
};

// Shortens or pads text that is printable already.
std::string fit_cell(const std::string& text, size_t width, Column::Kind kind);

// A column with nothing in it is left out.
std::string lay_out(std::vector<Column> columns);

std::string paragraph(std::string_view text, size_t width = kPageWidth);
// A label, and text that starts and wraps at a column.
std::string hanging(std::string_view label, std::string_view text, size_t column,
                    size_t width = kPageWidth);

}  // namespace opstat::client
