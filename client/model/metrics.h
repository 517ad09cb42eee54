// A metric is a figure that a formula derives from a row's counts and stated work, such as IPC. The
// table of metrics is in metrics.cpp. The table of a report, `top`, the page, JSON, CSV, --sort,
// --metric and --fail-if all go through that table, so a new metric is one entry there.
#pragma once

#include <span>

#include "client/model/metric_inputs.h"

namespace opstat::client {

struct Metric {
  // Tables show a share in percent. JSON, CSV and the limits of --fail-if have it from 0 to 1.
  enum class Unit : uint8_t { kNumber, kShare };
  // A table leaves out the columns of low priority if it has no room for them.
  enum class Priority : uint8_t { kHigh, kLow };
  enum class Better : uint8_t { kHigher, kLower };

  // For a table's cell, with the marks of its quality.
  std::string text_of(const Quantity& value, int decimals = 1) const;

  const char* key;  // in JSON and CSV, and on the command line
  const char* heading;
  Unit unit;
  Priority priority;
  Better better;
  // What to count for it, as -e takes it. It is empty for a metric of stated work.
  std::string_view events;
  Quantity (*compute)(const MetricInputs&);
};

// In the order of their columns.
std::span<const Metric> all_metrics();
// By its key, in any letter case; null if there is none.
const Metric* find_metric(std::string_view key);

}  // namespace opstat::client
