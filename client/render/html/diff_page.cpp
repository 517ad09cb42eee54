// A comparison's page: the verdict first, and each row's change as a bar.
#include "client/render/html/blocks.h"
#include "client/render/html/document.h"
#include "client/render/html/html.h"
#include "client/render/table/diff_table.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using nlohmann::json;

// In the whole's unit, so that the longest bar is the row that moved the whole most.
json bar_of(const Comparison& comparison, const ComparedRow& row) {
  const std::optional<Change>& change = row.changes[comparison.lead];
  if (!change) return {};
  const double weight = comparison.weight_of(row, comparison.lead);
  return {{"change", weight * change->difference()},
          {"noise", weight * change->error.value_or(0)},
          {"isClear", change->is_beyond_noise()},
          {"isBetter", comparison.metrics[comparison.lead].is_better(*change)}};
}

json verdict_block(const Comparison& comparison, const Gate& gate) {
  json lines = json::array();
  for (const std::string& line : verdict_lines(comparison, gate))
    lines.push_back(os::printable(line));
  const bool passed = gate.has_rules && !gate.inconclusive;
  return {{"kind", "verdict"},
          {"tone", gate.exit_code() != 0 ? "bad"
                   : passed              ? "good"
                                         : "unsure"},
          {"lines", lines}};
}

}  // namespace

std::string html_of(const Comparison& comparison, const Gate& gate,
                    const std::array<std::string, 2>& sides, const Query& query) {
  Query shown = query;
  shown.limit = query.limit.value_or(0);
  const Page page = diff_table(comparison, sides, shown);
  json blocks = json::array({verdict_block(comparison, gate)});
  for (const Page::Part& part : page.parts()) {
    json& block = blocks.emplace_back(block_of(part));
    for (size_t row = 0; part.source && row < part.source->rows.size(); ++row)
      block["bars"].push_back(bar_of(comparison, comparison.rows[row]));
  }
  return html_document(
      {{"title", "comparison"}, {"facts", json::array()}, {"blocks", std::move(blocks)}});
}

}  // namespace opstat::client
