#include "client/top/fields.h"

#include <algorithm>

#include "os/text.h"

namespace opstat::client::top {
namespace {

constexpr size_t kFieldGap = 1;

size_t width_of(const std::vector<Field>& fields, size_t most_for_name, size_t most_for_text) {
  size_t sum = 0;
  for (const Field& field : fields) {
    const size_t most = &field == &fields.front() ? most_for_name : most_for_text;
    sum += (field.shrinks ? std::min(field.width, most) : field.width) + kFieldGap;
  }
  return sum;
}

void make_room(std::vector<Field>& fields, size_t width) {
  // Text shrinks so far before a field is left out, and further only if none can be.
  constexpr size_t kRoomyName = 24;
  constexpr size_t kRoomyText = 14;
  constexpr size_t kTightest = 8;
  while (width_of(fields, kRoomyName, kRoomyText) > width) {
    const auto sparest = std::max_element(fields.rbegin(), fields.rend(),
                                          [](auto& a, auto& b) { return a.spare < b.spare; });
    if (sparest->spare == 0) break;
    fields.erase(std::prev(sparest.base()));
  }
  for (const size_t floor : {kRoomyName, kRoomyText, kTightest}) {
    for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
      const bool is_name = &*field == &fields.front();
      const size_t least = floor == kRoomyName && !is_name ? kRoomyText : floor;
      const size_t excess = std::max(width_of(fields, SIZE_MAX, SIZE_MAX), width) - width;
      if (field->shrinks && field->width > least)
        field->width -= std::min(excess, field->width - least);
    }
  }
}

}  // namespace

Rows fit_fields(std::vector<Field> fields, size_t width, const std::string& sorted_by) {
  const auto is_sorted = [&](const Field& field) {
    return !sorted_by.empty() && field.sort_key == sorted_by;
  };
  for (Field& field : fields) {
    Column& column = field.column;
    column.heading = os::printable(column.heading);
    // With room for the arrow.
    field.width = std::max(field.width, os::display_width(column.heading) + 1);
    if (is_sorted(field)) {
      field.spare = 0;
      column.heading =
          column.kind == Column::Kind::kText ? column.heading + "▼" : "▼" + column.heading;
    }
    for (std::string& cell : column.cells) {
      cell = os::printable(cell);
      field.width = std::max(field.width, os::display_width(cell));
    }
  }
  make_room(fields, width);

  Rows rows(1 + fields.front().column.cells.size());
  rows[0].rest = Style::kHeading;
  for (const Field& field : fields) {
    const auto cell = [&](const std::string& text) {
      return fit_cell(text, field.width, field.column.kind) + std::string(kFieldGap, ' ');
    };
    rows[0].spans.push_back(
        {cell(field.column.heading), is_sorted(field) ? Style::kSortedHeading : Style::kHeading});
    for (size_t index = 1; const std::string& text : field.column.cells)
      rows[index++].spans.push_back({cell(text), field.style});
  }
  return rows;
}

Rows fit_page(const Page& page, size_t width) {
  Rows rows;
  for (const Page::Part& part : page.parts()) {
    std::vector<Field> fields;
    for (const Column& column : part.columns) {
      const bool is_text = column.kind == Column::Kind::kText;
      fields.push_back({column, static_cast<int>(fields.size()), 0,
                        is_text && !fields.empty() ? Style::kFaint : Style::kPlain, is_text});
    }
    append(rows, fields.empty() ? rows_of(paragraph(part.text, width))
                                : fit_fields(std::move(fields), width));
  }
  return rows;
}

Row restyled(Row row, Style style) {
  for (Span& span : row.spans) span.style = style;
  row.rest = style;
  return row;
}

Rows rows_of(std::string_view text, Style style) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  Rows rows;
  if (text.empty()) return rows;
  for (const std::string_view line : os::split(text, '\n'))
    rows.push_back({{{std::string(line), style}}});
  return rows;
}

}  // namespace opstat::client::top
