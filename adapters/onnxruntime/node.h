#pragma once

#include <opstat/opstat.h>

#include <string_view>

#include "adapters/common/models.h"

namespace opstat::adapters::ort {

// As the profiler's event for a node has them. Shapes are like [{"float":[1,384]},{"int64":[2]}].
struct Node {
  std::string_view name;
  std::string_view type;
  std::string_view inputs;
  std::string_view outputs;
};

opstat_op op_of(const Node& node, const Model& model);

}  // namespace opstat::adapters::ort
