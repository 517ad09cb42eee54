#include "client/render/html/blocks.h"

#include <algorithm>
#include <cfloat>
#include <functional>

#include "os/text.h"

namespace opstat::client {
namespace {

using nlohmann::json;

json column_data(const Page::Part& table, size_t index) {
  const Column& column = table.columns[index];
  json data{{"heading", os::printable(column.heading)},
            {"isText", column.kind == Column::Kind::kText},
            {"cells", json::array()}};
  for (const std::string& cell : column.cells) data["cells"].push_back(os::printable(cell));
  if (!table.source) return data;
  data["isSorted"] = table.source->sorted_by == index;
  if (column.kind == Column::Kind::kText) return data;
  json& values = data["values"] = json::array();
  // A rise from nothing is infinite, which JSON cannot say.
  for (const std::optional<double>& value : table.source->values[index])
    values.push_back(value ? json(std::clamp(*value, -DBL_MAX, DBL_MAX)) : json());
  return data;
}

json table_block(const Page::Part& table) {
  json block{{"kind", "table"}, {"columns", json::array()}};
  for (size_t index = 0; index < table.columns.size(); ++index) {
    if (index == 0 || !table.columns[index].is_empty())
      block["columns"].push_back(column_data(table, index));
  }
  if (!table.source) return block;
  json& depths = block["depths"] = json::array();
  for (const TableSource::Row& row : table.source->rows) depths.push_back(row.depth);
  return block;
}

}  // namespace

json block_of(const Page::Part& part) {
  using Kind = Page::Kind;
  if (part.kind == Kind::kTable) return table_block(part);
  const char* kind = part.kind == Kind::kTitle     ? "title"
                     : part.kind == Kind::kNote    ? "note"
                     : part.kind == Kind::kCommand ? "command"
                                                   : "gap";
  return {{"kind", kind}, {"text", os::printable(part.text)}};
}

}  // namespace opstat::client
