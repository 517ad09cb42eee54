#include "client/render/table/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <functional>

#include "client/render/table/short_names.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;

constexpr size_t kGap = 2;
// Before numbers make way, text shrinks to these widths.
constexpr size_t kNarrowestName = 22;
constexpr size_t kNarrowestText = 9;

struct Fitted {
  Kind kind;
  std::vector<std::string> cells;  // the heading first
  int spare = 0;
  int worth = 0;
  size_t width = 0;
  size_t narrowest = 0;
};

size_t total(const std::vector<Fitted>& columns, size_t Fitted::*width) {
  size_t sum = 0;
  for (const Fitted& column : columns) sum += column.*width + kGap;
  return sum - kGap;
}

// An extra is not worth shortening a name for, unless names are very long. Then spare text goes.
void drop_extras(std::vector<Fitted>& columns) {
  constexpr size_t kMostForText = 56;
  const auto text_width = [&] {
    size_t text = 0;
    for (const Fitted& column : columns) text += column.kind == Kind::kText ? column.width : 0;
    return text;
  };
  const auto is_crowded = [&](size_t text) {
    return total(columns, &Fitted::width) - text_width() + text > kPageWidth;
  };
  if (text_width() > kMostForText && is_crowded(text_width())) {
    std::erase_if(columns,
                  [](const Fitted& each) { return each.kind == Kind::kText && each.spare; });
  }
  while (is_crowded(std::min(text_width(), kMostForText))) {
    const auto least = std::ranges::min_element(
        columns.rbegin(), columns.rend(), {},
        [](const Fitted& column) { return column.kind == Kind::kExtra ? column.worth : INT_MAX; });
    if (least->kind != Kind::kExtra) return;
    columns.erase(std::prev(least.base()));
  }
}

void keep_to_one_block(std::vector<Fitted>& columns) {
  std::vector<Fitted> kept = columns;
  while (total(kept, &Fitted::narrowest) > kPageWidth) {
    const auto sparest = std::ranges::max_element(kept, {}, &Fitted::spare);
    if (sparest->spare == 0) return;
    kept.erase(sparest);
  }
  columns = std::move(kept);
}

std::string print_block(std::vector<Fitted> columns) {
  while (total(columns, &Fitted::width) > kPageWidth) {
    const auto slackest = std::max_element(columns.begin(), columns.end(), [](auto& a, auto& b) {
      return a.width - a.narrowest < b.width - b.narrowest;
    });
    slackest->width -= std::min(slackest->width - slackest->narrowest,
                                std::max<size_t>(1, slackest->width / kPageWidth * 10));
  }
  for (Fitted& column : columns) column.cells = shortened_apart(column.cells, column.width);
  std::string text;
  for (size_t row = 0; row < columns.front().cells.size(); ++row) {
    for (const Fitted& column : columns)
      text += fit_cell(column.cells[row], column.width, column.kind) + std::string(kGap, ' ');
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string wrap(std::string lines, std::string_view text, size_t indent, size_t page_width) {
  const std::string safe = os::printable(text);
  size_t used = lines.size();
  for (const std::string_view whole : os::split(safe, ' ')) {
    const std::string word = os::shorten(whole, page_width - indent);
    const size_t width = os::display_width(word);
    const bool wraps = used > 0 && used + 1 + width > page_width;
    lines += wraps ? '\n' + std::string(indent, ' ') : std::string(used > 0, ' ');
    used = width + (wraps ? indent : used + (used > 0));
    lines += word;
  }
  return lines + '\n';
}

}  // namespace

std::string fit_cell(const std::string& text, size_t width, Kind kind) {
  const std::string cell = os::shorten(text, width);
  const std::string padding(width - std::min(width, os::display_width(cell)), ' ');
  return kind == Kind::kText ? cell + padding : padding + cell;
}

std::string lay_out(std::vector<Column> columns) {
  std::vector<Fitted> all;
  for (Column& column : columns) {
    if (column.is_empty() && !all.empty()) continue;
    Fitted fitted{column.kind, std::move(column.cells), column.spare, column.worth};
    fitted.cells.insert(fitted.cells.begin(), column.heading);
    for (std::string& cell : fitted.cells) {
      cell = os::printable(cell);
      fitted.width = std::max(fitted.width, os::display_width(cell));
    }
    const size_t floor = column.kind != Kind::kText ? 32
                         : all.empty()              ? kNarrowestName
                                                    : kNarrowestText;
    fitted.narrowest = std::min(fitted.width, floor);
    all.push_back(std::move(fitted));
  }
  drop_extras(all);
  keep_to_one_block(all);

  std::string text;
  std::vector<Fitted> block;
  for (const Fitted& column : all) {
    if (!block.empty() && total(block, &Fitted::narrowest) + kGap + column.narrowest > kPageWidth) {
      text += print_block(block) + '\n';
      block = {all.front()};
    }
    block.push_back(column);
  }
  return text + print_block(block);
}

std::string paragraph(std::string_view text, size_t width) { return wrap("", text, 2, width); }

std::string hanging(std::string_view label, std::string_view text, size_t column, size_t width) {
  return wrap(fmt::format("{:{}}", label, column - 1), text, column, width);
}

}  // namespace opstat::client
