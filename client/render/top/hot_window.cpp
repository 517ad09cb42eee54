#include "client/render/top/hot_window.h"

#include <algorithm>
#include <cmath>

#include "client/model/report_row.h"

namespace opstat::client::top {

void HotWindow::add(const v1::Process& process, const std::string& op) {
  constexpr size_t kIntervals = 10;
  const auto is_same = [](const v1::Event& a, const v1::Event& b) { return a.name() == b.name(); };
  if (!empty() && !std::ranges::equal(parts_.back().events(), process.events(), is_same))
    parts_.clear();
  if (parts_.size() == kIntervals) parts_.pop_front();

  v1::Process& part = parts_.emplace_back();
  part.set_mode(process.mode());
  part.set_has_markers(process.has_markers());
  *part.mutable_events() = process.events();
  *part.add_summaries() = process.summaries(0);
  part.add_ops()->set_name("op");
  const auto is_op = [&](uint32_t index) { return op_at(process, index).name() == op; };
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != v1::STAGE_ALL || row.breakdown() != v1::BREAKDOWN_CODE) continue;
    if (!op.empty() && !(row.has_op() && is_op(row.op())) &&
        std::ranges::none_of(row.path(), is_op))
      continue;
    v1::Row& kept = *part.add_rows() = row;
    kept.set_op(0);
    kept.clear_path();
    kept.clear_label();
    kept.set_code(static_cast<uint32_t>(part.code_size()));
    *part.add_code() = process.code(static_cast<int>(row.code()));
  }
}

v1::Process HotWindow::merged() const {
  v1::Process all = parts_.back();
  v1::Summary& summary = *all.mutable_summaries(0);
  for (auto part = parts_.begin(); part + 1 != parts_.end(); ++part) {
    for (const v1::Row& row : part->rows())
      (*all.add_rows() = row).set_code(row.code() + static_cast<uint32_t>(all.code_size()));
    all.mutable_code()->MergeFrom(part->code());
    summary.mutable_time_ns()->set_total(summary.time_ns().total() +
                                         part->summaries(0).time_ns().total());
    for (v1::Balance& sum : *summary.mutable_balances()) {
      for (const v1::Balance& added : part->summaries(0).balances()) {
        if (added.event() == sum.event())
          sum.set_code_error(
              static_cast<uint64_t>(std::hypot(sum.code_error(), added.code_error())));
      }
    }
  }
  return all;
}

}  // namespace opstat::client::top
