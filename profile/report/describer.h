// Writes the summaries and rows of a report from tables of sums: it scales the counts that took
// turns, and works out each count's method and interval.
#pragma once

#include <set>

#include "opstat/v1/report.pb.h"
#include "profile/aggregate/row.h"
#include "profile/aggregate/shape_range.h"
#include "profile/report/describe.h"

namespace opstat::profile {

using AllTables = std::vector<const Tables*>;

class Describer {
 public:
  struct Rows {
    bool of_calls = false;
    bool of_code = false;
  };

  Describer(const Snapshot& snapshot, const ReportContext& context, v1::Process& out,
            const std::function<void()>& on_rows);

  // The first stage must be STAGE_ALL.
  v1::Summary& add_stage(v1::Stage stage, const AllTables& tables, Rows rows);
  v1::Summary& add_part(v1::Stage stage, const AllTables& tables, Rows rows);
  // Those of the stages and parts that have been added with rows.
  void add_all_rows();

 private:
  struct OpsTotal;
  struct Section {
    // Whether it is of all calls, so that its total is the counter's own reading.
    bool is_whole() const { return stage == v1::STAGE_ALL && !part; }

    v1::Stage stage = v1::STAGE_ALL;
    std::optional<uint32_t> part;
    AllTables tables;
    Rows rows;
    Counts most{};      // that one of its counts can be
    Counts stood_in{};  // what the ops' estimates have taken from the counts outside ops
  };

  void summarise(Section section, v1::Summary& summary);
  v1::Row& new_row();
  void add_rows();
  uint32_t listed_index(size_t event) const;
  void give_ops();
  void add_code_rows();
  v1::Row& add_code_row(const CodeKey& key);
  void add_row_of_no_thread(Row& row);
  void add_balances(const std::array<OpsTotal, kMaxEvents>& ops, const RemainderSum& rest,
                    bool closes, v1::Summary& summary);
  uint64_t sampling_error(size_t event, double variance) const;
  void add_count(const Row& row, size_t event, Breakdown by, v1::Row& out) const;
  void add_waiting_error(const Row& row, size_t event, v1::Count& count) const;
  void add_row(Breakdown by, RowKey key, const Row& row);
  std::string shapes_of(OpId op, const Row& row);
  void add_inputs(OpId id, const Row& row, v1::Row& out);
  void add_path(PathId path, v1::Row& out);
  uint32_t index_of(OpId id);

  const NameList& names_;
  const ReportContext& context_;
  v1::Process& out_;
  const std::function<void()>& on_rows_;
  Section section_;  // the one at hand
  std::vector<Section> to_list_;
  std::set<uint32_t> listed_threads_;
  Counts unsampled_;  // what the counters saw beyond the samples, in any stage
  std::unordered_map<OpId, uint32_t> indices_;
  std::unordered_map<CodeId, uint32_t> code_indices_;
  struct Shape {
    LabelId label = kNoLabel;
    uint32_t type_bit = 0;  // of its multiplications, if it has any
  };
  std::unordered_map<OpId, std::vector<Shape>> shapes_of_op_;
  std::unordered_map<LabelId, ShapeRange> parsed_shapes_;
};

void describe_times(const Histogram& wall, v1::Times& out);
v1::Breakdown breakdown_in_report(Breakdown by);

}  // namespace opstat::profile
