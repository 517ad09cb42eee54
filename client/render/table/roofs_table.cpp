#include "client/render/table/roofs_table.h"

#include <fmt/format.h>

#include <set>

#include "client/model/numbers.h"

namespace opstat::client {
namespace {

using ComputeRoof = v1::Roofs::Compute;
using MemoryRoof = v1::Roofs::Memory;

std::string speed_text(const v1::Roofs::Speed& speed) {
  const int decimals = speed.best() < 100 ? 1 : 0;
  const std::string best = fixed_text(speed.best(), decimals);
  return speed.median() < 0.9 * speed.best() ? fixed_text(speed.median(), decimals) + ".." + best
                                             : best;
}
std::string speed_text(const ComputeRoof& roof) { return speed_text(roof.gops()); }
std::string speed_text(const MemoryRoof& roof) { return speed_text(roof.gbps()); }

bool is_same_roof(const ComputeRoof& a, const ComputeRoof& b) {
  return a.isa() == b.isa() && a.type() == b.type();
}
bool is_same_roof(const MemoryRoof& a, const MemoryRoof& b) { return a.level() == b.level(); }

std::array<std::string, 2> first_cells(const ComputeRoof& roof) {
  return {roof.isa(), roof.type()};
}
std::array<std::string, 2> first_cells(const MemoryRoof& roof) {
  const uint64_t bytes = roof.capacity_bytes();
  return {roof.level(), bytes >= 1 << 20
                            ? fmt::format("{:g} MB", static_cast<double>(bytes) / (1 << 20))
                        : bytes ? fmt::format("{} KB", bytes >> 10)
                                : ""};
}

// One row for each of the first team's roofs, and a column for each team.
template <typename Roof>
Page roof_table(const google::protobuf::RepeatedPtrField<Roof>& all, std::vector<Column> columns) {
  std::vector<const Roof*> rows;
  std::set<size_t> teams;
  for (const Roof& roof : all) {
    teams.insert(roof.threads());
    if (roof.threads() > 1) continue;
    rows.push_back(&roof);
    for (auto column = columns.begin(); const std::string& cell : first_cells(roof))
      column++->cells.push_back(cell);
  }
  for (const size_t threads : teams) {
    Column& column =
        columns.emplace_back(Column{plural(threads, "thread"), Column::Kind::kNumber, {}});
    for (const Roof* row : rows) {
      const auto found = std::ranges::find_if(all, [&](const Roof& roof) {
        return roof.threads() == threads && is_same_roof(roof, *row);
      });
      column.cells.push_back(found == all.end() ? "" : speed_text(*found));
    }
  }
  return Page::table(std::move(columns));
}

}  // namespace

Page roofs_tables(const v1::Roofs& roofs) {
  using enum Column::Kind;
  Page page = Page::title(roofs.cpu()) + Page::gap() + Page::title("Arithmetic, in GOP/s") +
              roof_table(roofs.compute(), {{"ISA", kText, {}}, {"TYPE", kText, {}}}) + Page::gap() +
              Page::title("Reading, in GB/s") +
              roof_table(roofs.memory(), {{"LEVEL", kText, {}}, {"HOLDS", kNumber, {}}});
  page += Page::gap() + Page::footnote("A multiplication and an addition are two operations.") +
          Page::footnote("HOLDS is for one thread.") +
          Page::legend_of_mark("..", "A range goes from the median trial to the best.") +
          Page::footnote(fmt::format("Denormal numbers take {:.1f} times as long to multiply.",
                                     roofs.denormal_slowdown()));
  for (const std::string& note : roofs.notes()) page += Page::note(note);
  return page;
}

}  // namespace opstat::client
