#include "client/render/data/diff_data.h"

#include <nlohmann/json.hpp>

#include "client/render/data/csv_cells.h"

namespace opstat::client {
namespace {

using Json = nlohmann::ordered_json;

Json change_of(const ComparedRow& row, const ComparedMetric& metric, const Change& change) {
  Json json = Json::object();
  if (!row.is_added()) json["old"] = change.before;
  if (!row.is_removed()) json["new"] = change.after;
  const bool both = json.size() == 2;
  if (both && (change.before > 0 || change.after == 0))
    json["change"] = change.share(change.difference());
  if (both && change.error) json["error"] = *change.error;
  json["verdict"] = both ? metric.verdict(change) : row.is_added() ? "added" : "removed";
  json["estimated"] = metric.estimated;
  return json;
}

Json row_of(const Comparison& comparison, const ComparedRow& row) {
  Json json{{"name", row.name}};
  if (&row != &comparison.whole && &row != &comparison.sum_of_ops()) {
    json["type"] = row.type;
    json["old_calls"] = row.calls[0];
    json["new_calls"] = row.calls[1];
  }
  Json& metrics = json["metrics"] = Json::object();
  for (size_t index = 0; const ComparedMetric& metric : comparison.metrics) {
    if (const auto& change = row.changes[index++])
      metrics[metric.name] = change_of(row, metric, *change);
  }
  for (const auto& [key, names] :
       {std::pair("kernel", row.limit.kernel), std::pair("bound", row.limit.bound)}) {
    if (names) json[key] = {{"old", (*names)[0]}, {"new", (*names)[1]}};
  }
  return json;
}

std::string csv_lines(const Json& row, const std::string& per) {
  const auto cell = [](const Json& json, const char* key) -> std::string {
    if (!json.contains(key)) return "";
    return json[key].is_string() ? text_cell(json[key].get<std::string>()) : json[key].dump();
  };
  std::string text;
  for (const auto& metric : row["metrics"].items()) {
    Cells cells{cell(row, "name"),      cell(row, "type"),       cell(row, "old_calls"),
                cell(row, "new_calls"), text_cell(metric.key()), per};
    for (const char* key : {"old", "new", "change", "error", "verdict", "estimated"})
      cells.push_back(cell(metric.value(), key));
    for (const char* key : {"kernel", "bound"}) {
      for (const char* side : {"old", "new"})
        cells.push_back(row.contains(key) ? cell(row[key], side) : "");
    }
    text += csv_line(cells);
  }
  return text;
}

std::string per_of(const Comparison& comparison) {
  return comparison.per_inference ? "iteration" : "call";
}
std::string whole_per(const Comparison& comparison) {
  return comparison.has_inferences ? "iteration" : "run";
}

}  // namespace

std::string diff_json(const Comparison& comparison, const Gate& gate) {
  Json json{{"schema", 1},
            {"old_runs", comparison.runs[0]},
            {"new_runs", comparison.runs[1]},
            {"in_turn", comparison.paired},
            {"mode", comparison.mode},
            {"per", per_of(comparison)},
            {"metric", comparison.metrics[comparison.lead].name},
            {"unavailable", comparison.missing},
            {"warnings", gate.warnings},
            {"refusals", gate.refusals},
            {"failures", Json::array()},
            {"total", row_of(comparison, comparison.whole)},
            {"ops", Json::array()}};
  json["total"]["per"] = whole_per(comparison);
  if (comparison.all_ops) json["all_ops"] = row_of(comparison, *comparison.all_ops);
  for (const ComparedRow& phase : comparison.phases)
    json["phases"].push_back(
        {{"name", phase.name}, {"metrics", row_of(comparison, phase)["metrics"]}});
  for (const Failure& failure : gate.failures) {
    json["failures"].push_back(
        {{"rule", failure.rule->text}, {"name", failure.row->name}, {"type", failure.row->type}});
  }
  for (const ComparedRow& row : comparison.rows) json["ops"].push_back(row_of(comparison, row));
  return json.dump(1, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string diff_csv(const Comparison& comparison) {
  std::string text = csv_line({"name", "type", "old_calls", "new_calls", "metric", "per", "old",
                               "new", "change", "error", "verdict", "estimated", "old_kernel",
                               "new_kernel", "old_bound", "new_bound"});
  for (const ComparedRow& row : comparison.rows)
    text += csv_lines(row_of(comparison, row), per_of(comparison));
  if (comparison.all_ops) text += csv_lines(row_of(comparison, *comparison.all_ops), "run");
  return text + csv_lines(row_of(comparison, comparison.whole), whole_per(comparison));
}

}  // namespace opstat::client
