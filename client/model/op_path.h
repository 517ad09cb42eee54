// An op together with the ops that it is nested in.
#pragma once

#include <algorithm>
#include <vector>

#include "opstat/v1/report.pb.h"

namespace opstat::client {

// From the outermost op inwards. In sorted order, a path comes just before those nested in it.
using OpPath = std::vector<uint32_t>;

// It ends with the row's own op.
inline OpPath op_path_of(const v1::Row& row) {
  OpPath path(row.path().begin(), row.path().end());
  path.push_back(row.op());
  return path;
}

// Whether `path` is `outer`, or is nested in it.
inline bool is_within(const OpPath& path, const OpPath& outer) {
  return std::ranges::mismatch(outer, path).in1 == outer.end();
}

}  // namespace opstat::client
