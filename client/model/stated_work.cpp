#include "client/model/stated_work.h"

namespace opstat::client {

StatedWork::StatedWork(const v1::Process& process, v1::Stage stage)
    : ops_(static_cast<size_t>(process.ops_size())) {
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != stage || !row.has_op() || !row.has_work()) continue;
    ops_[row.op()].states = true;
    if (covers_nested_ops(row)) ops_[row.op()].covers = true;
    if (row.work().flops() == 0 && op_at(process, row.op()).role() == v1::Op::ROLE_KERNEL)
      states_only_arithmetic_ = false;
  }
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != stage || row.breakdown() != v1::BREAKDOWN_PATH) continue;
    bool in_any = false;
    bool in_own_type = false;
    for (const uint32_t outer : row.path()) {
      if (!ops_[outer].covers) continue;
      in_any = true;
      in_own_type = in_own_type || op_at(process, outer).type() == op_at(process, row.op()).type();
    }
    OfOp& op = ops_[row.op()];
    (in_any ? op.in_any.runs_inside : op.in_any.runs_outside) = true;
    (in_own_type ? op.in_own_type.runs_inside : op.in_own_type.runs_outside) = true;
  }
}

WorkSum StatedWork::Nesting::added_by(const ReportRow& row) const {
  if (!runs_inside) {
    WorkSum work = row.work;
    if (work.flops == 0 && work.bytes == 0) work.wall_ns = row.self_ns;
    return work;
  }
  // Where it runs both inside and outside, the row does not tell which of its calls are which.
  return runs_outside ? WorkSum{.wall_ns = row.self_ns, .has_unstated = true} : WorkSum{};
}

WorkSum StatedWork::added_by(const ReportRow& row) const {
  if (!row.source || !row.source->has_op() || row.calls == 0) return {};
  return ops_[row.source->op()].in_any.added_by(row);
}

WorkSum StatedWork::added_to_type_by(const ReportRow& layer) const {
  // Folding has seen to the kernels, and to the layers that take their type from a kernel.
  const bool is_folded =
      !layer.source || layer.op->role() == v1::Op::ROLE_KERNEL || layer.type != layer.op->type();
  return is_folded ? layer.work : ops_[layer.source->op()].in_own_type.added_by(layer);
}

}  // namespace opstat::client
