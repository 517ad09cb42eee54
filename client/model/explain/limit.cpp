#include "client/model/explain/limit.h"

#include <algorithm>

#include "client/model/explain/floors.h"
#include "client/model/explain/multiplies.h"

namespace opstat::client {
namespace {

void drop_code(v1::Process& process) {
  for (auto* rows : {process.mutable_rows(), process.mutable_part_rows()}) {
    const auto is_by_code = [](const v1::Row& row) {
      return row.breakdown() == v1::BREAKDOWN_CODE;
    };
    rows->erase(std::remove_if(rows->begin(), rows->end(), is_by_code), rows->end());
  }
  process.clear_code();
}

}  // namespace

const char* Limit::bound_name() const {
  return std::array{"compute", "memory", "latency", "overhead"}[static_cast<size_t>(bound)];
}

const char* Limit::bound_text() const { return bound == Bound::kMemory ? level : bound_name(); }

void add_limits(const Query& query, v1::Report& report) {
  const RoofLookup roofs(report.roofs());
  for (v1::Process& process : *report.mutable_processes()) {
    const std::vector<RowSet> sets = row_sets_of(process);
    for (const RowSet& rows : sets) add_multiplies(process, rows);
    if (roofs.is_usable() && has_times(process)) add_floors(process, sets, roofs);
    const bool is_shown = query.format == Format::kHtml && process.coverage().is_small();
    if (!query.explains && !query.is_of_code() && !is_shown) drop_code(process);
  }
}

bool is_tiny(const ReportRow& row) {
  const auto calls = static_cast<double>(row.calls);
  const auto wall_ns = static_cast<double>(std::max(row.work.wall_ns, row.self_ns));
  if (wall_ns < 5'000 * calls) return true;
  // Python takes tens of microseconds to call a module, and its samples then fall outside kernels.
  return row.work.is_known() && row.work.floor.ns < 2'000 * calls && wall_ns < 50'000 * calls &&
         isa_of(row.multiplies).value_or(Isa{}).share < 0.5;
}

std::optional<Limit> limit_of(const ReportRow& row) {
  constexpr double kNear = 0.5;
  const Floor& floor = row.work.floor;
  if (!row.work.is_known() || !floor.is_known || row.work.wall_ns == 0 || row.calls == 0)
    return std::nullopt;
  // A view needs no time. If it takes long, it does something that nobody has stated.
  if (floor.ns == 0 && !is_tiny(row)) return std::nullopt;
  Limit limit{.floor_ns = floor.ns, .wall_ns = static_cast<double>(row.work.wall_ns)};
  const auto* memory_ns = std::ranges::max_element(floor.memory_ns);
  if (*memory_ns > 0)
    limit.level = kMemoryLevels[static_cast<size_t>(memory_ns - floor.memory_ns.begin())];
  if (std::max(floor.ns, floor.compute_as_run_ns) >= kNear * limit.wall_ns) {
    limit.bound =
        floor.compute_as_run_ns >= *memory_ns ? Limit::Bound::kCompute : Limit::Bound::kMemory;
  } else if (is_tiny(row)) {
    limit.bound = Limit::Bound::kOverhead;
  }
  return limit;
}

double most_gain_ns(const ReportRow& row) {
  const std::optional<Limit> limit = limit_of(row);
  return limit ? std::max(limit->wall_ns - limit->floor_ns, 0.0) : static_cast<double>(row.self_ns);
}

}  // namespace opstat::client
