// How tables show an event and its counts.
#pragma once

#include "client/model/known_events.h"
#include "client/model/report_row.h"

namespace opstat::client {

std::string heading_of(const v1::Event& event);

// Of a table's times.
struct TimeUnit {
  static TimeUnit for_longest(double ns);
  std::string text(double ns) const;

  double in_ns = 1e6;
  std::string name = "ms";
};

// The count for each of `per` inferences, with how far it can be trusted.
std::string count_cell(const v1::Event& event, const Quantity& count, double per,
                       const TimeUnit& unit);

}  // namespace opstat::client
