// The rows of each stage and each part of a process, for code that adds figures to them.
#pragma once

#include <map>
#include <vector>

#include "client/model/op_path.h"

namespace opstat::client {

// The rows that have an op, of one stage or part.
struct RowSet {
  const v1::Summary* summary = nullptr;
  std::map<OpPath, v1::Row*> by_path;
  std::map<uint32_t, v1::Row*> by_op;
  std::vector<const v1::Row*> by_code;
};

inline std::vector<RowSet> row_sets_of(v1::Process& process) {
  std::vector<RowSet> sets;
  for (const v1::Summary& part : process.parts()) sets.emplace_back().summary = &part;
  std::map<v1::Stage, size_t> of_stage;
  for (const v1::Summary& summary : process.summaries()) {
    of_stage[summary.stage()] = sets.size();
    sets.emplace_back().summary = &summary;
  }
  const auto add = [&](v1::Row& row, size_t index) {
    if (!row.has_op() || index >= sets.size()) return;
    RowSet& set = sets[index];
    if (row.breakdown() == v1::BREAKDOWN_PATH) set.by_path[op_path_of(row)] = &row;
    if (row.breakdown() == v1::BREAKDOWN_OP) set.by_op[row.op()] = &row;
    if (row.breakdown() == v1::BREAKDOWN_CODE) set.by_code.push_back(&row);
  };
  for (v1::Row& row : *process.mutable_rows())
    add(row, of_stage.try_emplace(row.stage(), SIZE_MAX).first->second);
  for (v1::Row& row : *process.mutable_part_rows()) add(row, row.part());
  return sets;
}

// 0 for all figures if the event was not counted.
inline const v1::Count& count_in(const v1::Row& row, std::optional<size_t> event) {
  for (const v1::Count& count : row.counts()) {
    if (count.event() == event) return count;
  }
  return v1::Count::default_instance();
}

}  // namespace opstat::client
