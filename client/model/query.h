// What the user wants to see of a report. The command line is parsed into a Query once, and every
// format reads that Query. Where a member is empty, the format chooses for itself.
#pragma once

#include <optional>
#include <string>

#include "client/model/breakdowns.h"
#include "client/model/format.h"
#include "client/model/sort_key.h"

namespace opstat::client {

inline constexpr size_t kRowsInTable = 30;  // without --limit

struct Query {
  const Breakdown& breakdown() const { return by ? *by : *kByOp; }
  bool is_of_code() const { return breakdown().is_of_code(); }
  // The same query for other rows.
  Query with(const Breakdown* other, bool as_tree = false) const {
    Query changed = *this;
    changed.by = other;
    changed.tree = as_tree;
    return changed;
  }

  Format format = Format::kTable;
  const Breakdown* by = nullptr;
  bool tree = false;
  std::optional<SortKey> sort;
  std::optional<v1::Stage> stage;
  std::string filter;
  std::string op;                        // a whole name
  std::optional<size_t> limit;           // 0 is no limit
  double tail = 0;                       // a percentile; 0 for no analysis of slow calls
  bool code_by_layer = true;             // hot code is split by layer, or else by op
  bool details_without_markers = false;  // threads and symbols, not only totals
};

}  // namespace opstat::client
