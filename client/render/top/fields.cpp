#include "client/render/top/fields.h"

#include <algorithm>
#include <numeric>

#include "client/render/table/short_names.h"
#include "os/text.h"

namespace opstat::client::top {
namespace {

constexpr size_t kFieldGap = 1;

// Text shrinks so far before a field is left out, and further only if none can be.
constexpr size_t kRoomyName = 24;
constexpr size_t kRoomyText = 14;
constexpr size_t kTightest = 8;

size_t width_of(const std::vector<Field>& fields) {
  size_t sum = 0;
  for (const Field& field : fields) sum += field.width + kFieldGap;
  return sum;
}

// The fields take room in the order of their worth. A narrow one may fit where a better one did
// not.
void leave_out_spare(std::vector<Field>& fields, size_t width) {
  std::vector<size_t> order(fields.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return fields[a].spare < fields[b].spare; });
  size_t used = 0;
  size_t squeezed = 0;
  bool is_full = false;
  for (const size_t index : order) {
    Field& field = fields[index];
    const size_t least =
        field.shrinks ? std::min(field.width, index == 0 ? kRoomyName : kRoomyText) : field.width;
    if (field.spare > 0 && used + (is_full ? squeezed : 0) + least + kFieldGap > width) {
      is_full = true;
      continue;
    }
    field.spare = 0;
    used += least + kFieldGap;
    squeezed += field.width - least;
  }
  std::erase_if(fields, [](const Field& field) { return field.spare > 0; });
}

void make_room(std::vector<Field>& fields, size_t width) {
  leave_out_spare(fields, width);
  for (const size_t floor : {kRoomyName, kRoomyText, kTightest}) {
    for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
      const bool is_name = &*field == &fields.front();
      const size_t least = floor == kRoomyName && !is_name ? kRoomyText : floor;
      const size_t excess = std::max(width_of(fields), width) - width;
      if (field->shrinks && field->width > least)
        field->width -= std::min(excess, field->width - least);
    }
  }
}

}  // namespace

ScreenRows fit_fields(std::vector<Field> fields, size_t width,
                      const std::optional<SortKey>& sorted_by) {
  const auto is_sorted = [&](const Field& field) {
    return sorted_by && field.sort_key == sorted_by;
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

  ScreenRows rows(1 + fields.front().column.cells.size());
  rows[0].rest = Style::kHeading;
  for (const Field& field : fields) {
    const auto cell = [&](const std::string& text) {
      return fit_cell(text, field.width, field.column.kind) + std::string(kFieldGap, ' ');
    };
    rows[0].spans.push_back(
        {cell(field.column.heading), is_sorted(field) ? Style::kSortedHeading : Style::kHeading});
    for (size_t index = 1;
         const std::string& text : shortened_apart(field.column.cells, field.width))
      rows[index++].spans.push_back({cell(text), field.style});
  }
  return rows;
}

ScreenRows fit_page(const Page& page, size_t width) {
  ScreenRows rows;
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

ScreenRow restyled(ScreenRow row, Style style) {
  for (Span& span : row.spans) span.style = style;
  row.rest = style;
  return row;
}

ScreenRows rows_of(std::string_view text, Style style) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  ScreenRows rows;
  if (text.empty()) return rows;
  for (const std::string_view line : os::split(text, '\n'))
    rows.push_back({{{std::string(line), style}}});
  return rows;
}

}  // namespace opstat::client::top
