#include "client/model/stated_work.h"

#include <algorithm>

namespace opstat::client {

StatedWork::StatedWork(const v1::Process& process, v1::Stage stage)
    : ops_(static_cast<size_t>(process.ops_size())) {
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == stage && row.has_op() && row.has_work()) ops_[row.op()].states = true;
  }
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != stage || row.breakdown() != v1::BREAKDOWN_PATH) continue;
    const bool is_inside =
        std::ranges::any_of(row.path(), [&](uint32_t op) { return is_stated_by(op); });
    (is_inside ? ops_[row.op()].runs_inside : ops_[row.op()].runs_outside) = true;
  }
}

WorkSum StatedWork::added_by(const ReportRow& row) const {
  if (!row.source || !row.source->has_op() || row.calls == 0) return {};
  const OfOp& op = ops_[row.source->op()];
  if (!op.runs_inside) return row.work;
  // Where it runs both inside and outside, the row does not tell which of its calls are which.
  return op.runs_outside ? WorkSum{.wall_ns = row.self_ns, .has_unstated = true} : WorkSum{};
}

}  // namespace opstat::client
