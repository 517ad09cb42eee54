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

// What hot code is split by.
enum class CodeOwner : uint8_t { kOp, kLayer, kBlock, kType, kProcess };

struct Query {
  const Breakdown& breakdown() const { return by ? *by : *kByOp; }
  bool is_of_code() const { return breakdown().is_of_code(); }
  // Whether it needs a capture's single inferences, and not only sums.
  bool lists_inferences() const { return breakdown().is_of_inferences() || tail > 0; }
  // Whether its rows get their kernels and, if there are roofs, their floors.
  bool needs_limits() const { return explains || compares_limits || format == Format::kHtml; }
  // One that gets every row of a report, for code that reads the report itself.
  Query for_all_rows() const {
    return {.format = Format::kJson, .phase = phase, .compares_limits = compares_limits};
  }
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
  std::optional<SortKey> sort{};
  std::optional<v1::Stage> stage{};
  std::optional<std::string> phase{};
  std::string filter{};
  std::string op{};               // a whole name
  std::optional<size_t> limit{};  // 0 is no limit
  double tail = 0;                // a percentile; 0 for no analysis of slow calls
  std::optional<CodeOwner> code_owner{};
  bool details_without_markers = false;  // threads and symbols, not only totals
  bool sums_processes = false;           // a table has one process for all that have ops
  // By block: small rows may share one for the module around them, so that the limit hides little.
  bool folds_modules = false;
  bool explains = false;  // it is `opstat explain`
  bool compares_limits = false;
  bool shows_only_inference = false;  // `stage` is the first for lack of a steady one
};

// The rows of a report that the query has use for.
v1::RowChoice rows_for(const Query& query);

}  // namespace opstat::client
