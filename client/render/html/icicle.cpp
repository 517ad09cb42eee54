#include "client/render/html/icicle.h"

#include <set>

#include "client/render/table/count_cell.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using nlohmann::json;

// Small times keep their digits, as there is no column that they must row up in.
TimeUnit unit_for(const View& tree, uint64_t ns) {
  return TimeUnit::for_longest(static_cast<double>(ns) / tree.inferences());
}

json wall_measure(const View& tree) {
  json measure{{"name", "wall time"}};
  if (!has_times(tree.process)) {
    measure["reason"] = "a simulation has no times";
    return measure;
  }
  std::set<std::string> methods;
  for (const ReportRow& row : tree.rows) {
    const bool estimated = row.op->role() == v1::Op::ROLE_ESTIMATED;
    if (estimated) methods.insert("estimated");
    const TimeUnit unit = unit_for(tree, row.total_ns);
    const std::string text = unit.text(static_cast<double>(row.total_ns) / tree.inferences());
    measure["sizes"].push_back(
        row.calls > 0 ? json{row.total_ns, (estimated ? "~" : "") + text + " " + unit.name}
                      : json());
  }
  measure["methods"] = methods;
  return measure;
}

json event_measure(const View& tree, size_t index) {
  const v1::Event& event = tree.process.events(static_cast<int>(index));
  json measure{{"name", os::printable(event.name())}};
  if (!event.available()) {
    measure["reason"] = os::printable(event.reason());
    return measure;
  }
  std::set<std::string> methods;
  for (const ReportRow& row : tree.rows) {
    const std::optional<Sum> sum = tree.sum(row, index);
    json& size = measure["sizes"].emplace_back();
    if (!sum) continue;
    if (!is_exact(sum->method)) methods.insert(word_for(v1::Method_Name(sum->method)));
    if (sum->is_lower_bound()) methods.insert("partly counted");
    const TimeUnit unit = unit_for(tree, sum->total);
    const std::string text = count_cell(event, sum->quantity(), tree.inferences(), unit);
    size = {sum->total, counts_time(event) ? text + " " + unit.name : text};
  }
  measure["methods"] = methods;
  return measure;
}

}  // namespace

json icicle_of(const View& tree, OpList& ops) {
  json icicle{{"nodes", json::array()},
              {"measures", json::array({wall_measure(tree)})},
              {"chosen", 0},
              {"isFiltered", tree.hidden_rows > 0}};
  for (const ReportRow& row : tree.rows)
    icicle["nodes"].push_back({row.depth, ops.index_of(*row.op)});
  for (size_t index = 0; index < tree.all_ops.counts.size(); ++index) {
    if (index == tree.order.event) icicle["chosen"] = icicle["measures"].size();
    icicle["measures"].push_back(event_measure(tree, index));
  }
  return icicle;
}

}  // namespace opstat::client
