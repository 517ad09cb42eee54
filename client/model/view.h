// A View is one process of a report, as a Query asks to see it. It takes the rows of the chosen
// breakdown and stage, filters them, groups or nests them, sorts them, and cuts them to the limit.
// Every format shows a View, so all formats have the same rows. A View points into the process,
// which must outlive it.
#pragma once

#include <algorithm>
#include <vector>

#include "client/model/known_events.h"
#include "client/model/parallel.h"
#include "client/model/query.h"

namespace opstat::client {

using Processes = std::vector<const v1::Process*>;

struct RowOrder {
  SortKey key;
  std::optional<size_t> event;  // if the key is an event
  bool is_as_asked = true;      // or else what --sort names, or its default, was not counted
};

struct View {
  View(const v1::Process& of, v1::Stage stage, const Query& query);

  uint64_t amount(const Sum& sum) const { return inclusive ? sum.total : sum.self; }
  // A row's count as the view shows it: in a tree, its `self` has the nested ops in it.
  std::optional<Sum> sum(const ReportRow& row, std::optional<size_t> event) const;
  Quantity count(const ReportRow& row, size_t event) const;
  uint64_t wall_ns(const ReportRow& row) const { return inclusive ? row.total_ns : row.self_ns; }
  // What sums are divided by, to be per inference.
  double inferences() const {
    return static_cast<double>(std::max<uint64_t>(summary.iterations(), 1));
  }

  const v1::Process& process;
  const v1::Summary& summary;  // of the stage, or of all calls if there is no such stage
  const Breakdown& by;
  KnownEvents known;
  Teams teams;
  bool inclusive = false;  // whether rows are ranked with the ops nested in them
  std::vector<ReportRow> rows;
  ReportRow hidden;  // the sum of what the filter and the limit left out
  size_t hidden_rows = 0;
  ReportRow matching;  // the sum of what passes a filter, if there is one
  ReportRow all_ops;
  RowOrder order;
};

// As --filter does: by a part of the text or by a glob, in any letter case.
bool matches(const std::string& text, const std::string& filter);

const v1::Summary* find_summary(const v1::Process& process, v1::Stage stage);
std::string stage_name(v1::Stage stage);

// "METHOD_SAMPLED" becomes "sampled", and "KIND_NOT_NESTED" "not-nested".
std::string word_for(const std::string& enumerator);

// One part of a stage's balances, as a row.
using BalancePart = uint64_t (v1::Balance::*)() const;
Sum balance_sum(const v1::Balance& balance, BalancePart part);
ReportRow balance_row(const View& view, std::string name, BalancePart part);
// The stage's total, with what the ops know of it: workers, waiting, work and uncounted calls.
ReportRow total_row(const View& view);

// Which events have samples in the code.
profile::EventMask located_events(const v1::Process& process, v1::Stage stage);

inline int64_t end_of(const v1::Report& report) {
  return report.start_unix_ns() + static_cast<int64_t>(report.duration_ns());
}

// Of all the report's processes, each name once.
std::vector<std::string> event_names(const v1::Report& report);

}  // namespace opstat::client
