#include "client/formats/straggler_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/analysis/derived.h"
#include "client/formats/count_cell.h"
#include "client/formats/quantity_text.h"

namespace opstat::client {

Page straggler_table(const View& of_threads, const ViewOptions& options) {
  constexpr size_t kMostRows = 10;
  ViewOptions by_op = options;
  by_op.by = "op";
  by_op.tree = false;
  by_op.limit = 0;
  const View view(of_threads.process, of_threads.summary.stage(), by_op);
  std::vector<std::pair<const Line*, Teams::Straggler>> rows;
  for (const Line& line : view.lines) {
    if (const auto straggler = view.teams.straggler(*line.op)) rows.emplace_back(&line, *straggler);
  }
  if (rows.empty()) return {};
  const auto excess = [](const auto& row) {
    return static_cast<double>(row.second.work_ns) * (1 - 1 / row.second.times_mean);
  };
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const auto& a, const auto& b) { return excess(a) > excess(b); });
  rows.resize(std::min(rows.size(), kMostRows));

  const double per = view.per();
  const TimeUnit unit = TimeUnit::for_longest(static_cast<double>(rows[0].second.work_ns) / per);
  std::vector<Column> columns{{"OP", Column::Kind::kText, {}},
                              {"STRAGGLER", Column::Kind::kText, {}}};
  for (const std::string& heading :
       {"WALL " + unit.name, "ITS WORK " + unit.name, std::string("x MEAN"), std::string("PAR")})
    columns.push_back({heading, Column::Kind::kNumber, {}});
  for (const auto& [line, straggler] : rows) {
    const Sum cpu = line->counts[*view.known.cpu_time].value_or(Sum{});
    const std::string about = cpu.is_estimate() || cpu.is_waiting_estimated() ? "~" : "";
    const std::array cells{line->name,
                           std::to_string(straggler.tid),
                           unit.text(static_cast<double>(line->self_ns) / per),
                           about + unit.text(static_cast<double>(straggler.work_ns) / per),
                           about + fmt::format("{:.2f}", straggler.times_mean),
                           percent_cell(parallel_efficiency(view, *line))};
    for (size_t index = 0; index < cells.size(); ++index)
      columns[index].cells.push_back(cells[index]);
  }
  const Page legends = mark_legends(columns);
  return Page::gap() + Page::table(std::move(columns)) + legends;
}

}  // namespace opstat::client
