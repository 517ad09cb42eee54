#include "client/render/table/legends.h"

#include <algorithm>

#include "client/model/quantity_text.h"

namespace opstat::client {

Page mark_legends(const std::vector<Column>& columns) {
  const auto any_cell = [&](const auto& holds) {
    return std::ranges::any_of(columns, [&](const Column& column) {
      return column.kind != Column::Kind::kText && std::ranges::any_of(column.cells, holds);
    });
  };
  Page page;
  if (any_cell([](const std::string& cell) { return cell == kUnknownMark; })) {
    page += Page::legend(std::string(kUnknownMark),
                         "? cannot be known: its counts have too few samples, or a part of them "
                         "was not counted.");
  }
  if (any_cell([](const std::string& cell) { return cell.ends_with(kNoIntervalMark); })) {
    page += Page::legend_of_mark(std::string(kNoIntervalMark),
                                 "±? is an estimate whose interval is not known.");
  }
  return page;
}

}  // namespace opstat::client
