#include "client/render/html/op_list.h"

#include <algorithm>
#include <functional>

#include "client/model/numbers.h"
#include "client/model/quality.h"
#include "client/model/report_row.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using nlohmann::json;

// An older daemon sends none, and a capture or another machine may send anything.
bool is_drawable(const v1::Distribution& distribution) {
  constexpr int kMostDrawn = 256;
  const auto& edges = distribution.edges_ns();
  const auto& calls = distribution.calls();
  return calls.size() <= kMostDrawn && edges.size() == calls.size() + 1 &&
         std::adjacent_find(edges.begin(), edges.end(), std::greater_equal()) == edges.end() &&
         std::any_of(calls.begin(), calls.end(), [](uint64_t count) { return count > 0; });
}

void add_wall_times(const v1::Row& row, json& op) {
  const v1::Times& times = row.time_ns();
  for (const auto& [name, ns] :
       {std::pair("min", times.min()), std::pair("p50", times.p50()), std::pair("p90", times.p90()),
        std::pair("p99", times.p99()), std::pair("max", times.max())})
    op["times"].push_back({name, ns, duration_text(static_cast<double>(ns))});
  if (!is_drawable(row.distribution())) return;
  op["edges"] = row.distribution().edges_ns();
  op["bins"] = row.distribution().calls();
}

}  // namespace

OpList::OpList(const v1::Process& process, v1::Stage stage) : has_times_(has_times(process)) {
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == stage && row.breakdown() == v1::BREAKDOWN_OP && row.has_op())
      rows_[&op_at(process, row.op())] = &row;
  }
}

uint64_t OpList::calls_of(const v1::Op& op) const {
  const auto found = rows_.find(&op);
  return found == rows_.end() ? 0 : found->second->calls();
}

size_t OpList::index_of(const v1::Op& op) {
  const auto [entry, added] = indices_.try_emplace(&op, data_.size());
  if (!added) return entry->second;
  json listed{{"name", os::printable(op.name())},
              {"type", os::printable(op.type())},
              {"calls", calls_of(op)}};
  if (op.role() == v1::Op::ROLE_ESTIMATED) listed["isEstimated"] = true;
  if (has_times_ && calls_of(op) > 0) add_wall_times(*rows_.at(&op), listed);
  data_.push_back(std::move(listed));
  return entry->second;
}

}  // namespace opstat::client
