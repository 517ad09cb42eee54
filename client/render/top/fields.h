// Fits a table into one screen's width, by leaving out what matters least.
#pragma once

#include "client/model/sort_key.h"
#include "client/render/table/page.h"
#include "client/render/top/frame.h"

namespace opstat::client::top {

struct Field {
  Column column;
  // Those with the highest go first when there is no room; those with 0 never do.
  int spare = 0;
  // It is at least so wide, so that it stays put while its cells change. Text may still shrink.
  size_t width = 0;
  Style style = Style::kPlain;
  bool shrinks = false;
  std::optional<SortKey> sort_key{};
};

// The headings, and then a row for each cell.
ScreenRows fit_fields(std::vector<Field> fields, size_t width,
                      const std::optional<SortKey>& sorted_by = {});

// A report's tables and paragraphs, in this width.
ScreenRows fit_page(const Page& page, size_t width);

// The row in one style, from edge to edge.
ScreenRow restyled(ScreenRow row, Style style);

// Text that is laid out already, line by line.
ScreenRows rows_of(std::string_view text, Style style = Style::kPlain);

}  // namespace opstat::client::top
