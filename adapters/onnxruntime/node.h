#pragma once

#include <opstat/opstat.h>

#include <string_view>

#include "adapters/common/models.h"

namespace opstat::adapters::ort {

// One of the profiler's, with the runtime's tables of functions.
struct Event {
  // An argument, or with no key the event's name. Empty if there is none.
  std::string_view read(const char* key) const;

  const void* handle;
  void** api;
  void** provider_api;
};

// As the profiler's event for a node has them. Shapes are like [{"float":[1,384]},{"int64":[2]}].
struct Node {
  std::string_view name;
  std::string_view type;
  std::string_view inputs;
  Event event;
};

opstat_op op_of(const Node& node, const Model& model);

}  // namespace opstat::adapters::ort
