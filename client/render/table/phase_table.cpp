#include "client/render/table/phase_table.h"

#include "client/model/numbers.h"
#include "client/model/phases.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/headings.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;

}  // namespace

Page phase_table(const v1::Process& process, v1::Stage stage) {
  using Part = const v1::Summary&;
  const std::vector<const v1::Summary*> parts = phases_in(process, stage);
  if (parts.empty()) return {};
  const auto mean = [](uint64_t sum, Part part) {
    return static_cast<double>(sum) / static_cast<double>(part.iterations());
  };
  uint64_t all_ns = 0;
  double longest_ns = 0;
  for (const v1::Summary* part : parts) {
    all_ns += part->time_ns().total();
    longest_ns = std::max(longest_ns, mean(part->time_ns().total(), *part));
  }
  const TimeUnit unit = TimeUnit::for_longest(longest_ns);
  std::vector<Column> columns;
  const auto add = [&](std::string heading, Kind kind, const auto& cell) {
    Column& column = columns.emplace_back(Column{std::move(heading), kind, {}});
    for (const v1::Summary* part : parts) column.cells.push_back(cell(*part));
  };
  add("PHASE", Kind::kText,
      [&](Part part) { return phase_name(part) + (part.stage() == stage ? "" : " (first)"); });
  add("INFERENCES", Kind::kNumber, [](Part part) { return std::to_string(part.iterations()); });
  add("TOKENS", Kind::kNumber,
      [&](Part part) { return part.tokens() ? count_text(mean(part.tokens(), part)) : ""; });
  if (has_times(process)) {
    add("TOKENS/s", Kind::kNumber, [](Part part) {
      const std::optional<double> speed = tokens_per_second(part);
      return speed ? count_text(*speed) : "";
    });
    add("WALL " + unit.name, Kind::kNumber,
        [&](Part part) { return unit.text(mean(part.time_ns().total(), part)); });
    add("P99", Kind::kExtra, [](Part part) {
      return part.time_ns().p99() ? duration_text(static_cast<double>(part.time_ns().p99())) : "";
    });
    add("TIME%", Kind::kNumber,
        [&](Part part) { return share_text(part.time_ns().total(), all_ns); });
  }
  for (uint32_t index = 0; const v1::Event& event : process.events()) {
    add(heading_of(event) + (counts_time(event) ? " " + unit.name : ""), Kind::kNumber,
        [&](Part part) {
          const auto balance = std::ranges::find(part.balances(), index, &v1::Balance::event);
          if (balance == part.balances().end()) return std::string();
          return count_cell(event, balance_sum(*balance, &v1::Balance::total).quantity(),
                            static_cast<double>(part.iterations()), unit);
        });
    ++index;
  }
  return Page::table(std::move(columns));
}

}  // namespace opstat::client
