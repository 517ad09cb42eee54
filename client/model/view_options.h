#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/error.h"

namespace opstat::client {

inline constexpr size_t kRowsInTable = 30;  // without --limit

struct ViewOptions {
  bool by_code() const { return by == "symbol" || by == "line" || by == "address"; }

  // One of those, or layer, op, type, shape, thread or phase; empty for the format's own choice.
  std::string by;
  bool code_by_layer = true;             // or else by op
  bool details_without_markers = false;  // threads and symbols, not only totals
  bool tree = false;
  std::string sort;   // empty for cache misses, or the next best
  std::string stage;  // all, load, first or steady; empty for the format's own choice
  std::string filter;
  std::string op;               // a whole name
  double tail = 0;              // a percentile; 0 for no analysis of slow calls
  std::optional<size_t> limit;  // 0 is none; nothing for the format's own choice
};

// Refuses a --sort that is neither a column nor one of these events.
Result<> check_sort(const ViewOptions& options, const std::vector<std::string>& event_names);

}  // namespace opstat::client
