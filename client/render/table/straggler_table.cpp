#include "client/render/table/straggler_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/model/quantity_text.h"
#include "client/model/thread_shares.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/legends.h"

namespace opstat::client {

Page straggler_table(const View& of_threads, const Query& query) {
  constexpr size_t kMostRows = 10;
  Query by_op = query.with(kByOp);
  by_op.limit = 0;
  const View view(of_threads.process, of_threads.summary.stage(), by_op);
  std::vector<std::pair<const ReportRow*, Teams::Straggler>> stragglers;
  for (const ReportRow& row : view.rows) {
    if (const auto straggler = view.teams.straggler(*row.op))
      stragglers.emplace_back(&row, *straggler);
  }
  if (stragglers.empty()) return {};
  const auto excess = [](const auto& each) {
    return static_cast<double>(each.second.work_ns) * (1 - 1 / each.second.times_mean);
  };
  std::stable_sort(stragglers.begin(), stragglers.end(),
                   [&](const auto& a, const auto& b) { return excess(a) > excess(b); });
  stragglers.resize(std::min(stragglers.size(), kMostRows));

  const double per = view.inferences();
  const TimeUnit unit =
      TimeUnit::for_longest(static_cast<double>(stragglers[0].second.work_ns) / per);
  std::vector<Column> columns{{"OP", Column::Kind::kText, {}},
                              {"STRAGGLER", Column::Kind::kText, {}}};
  for (const std::string& heading :
       {"WALL " + unit.name, "ITS WORK " + unit.name, std::string("x MEAN"), std::string("PAR")})
    columns.push_back({heading, Column::Kind::kNumber, {}});
  for (const auto& [row, straggler] : stragglers) {
    const Sum cpu = row->counts[*view.known.cpu_time].value_or(Sum{});
    const std::string about = cpu.is_estimate() || cpu.is_waiting_estimated() ? "~" : "";
    const std::array cells{row->name,
                           std::to_string(straggler.tid),
                           unit.text(static_cast<double>(row->self_ns) / per),
                           about + unit.text(static_cast<double>(straggler.work_ns) / per),
                           about + fmt::format("{:.2f}", straggler.times_mean),
                           percent_cell(parallel_efficiency(view, *row))};
    for (size_t index = 0; index < cells.size(); ++index)
      columns[index].cells.push_back(cells[index]);
  }
  const Page legends = mark_legends(columns);
  return Page::gap() + Page::table(std::move(columns)) + legends;
}

}  // namespace opstat::client
