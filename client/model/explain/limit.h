// The verdict on one row: what bounds it, and how near it is to that limit.
#pragma once

#include "client/model/explain/roof_lookup.h"
#include "client/model/query.h"
#include "client/model/report_row.h"

namespace opstat::client {

struct Limit {
  enum class Bound : uint8_t { kCompute, kMemory, kLatency, kOverhead };

  const char* bound_name() const;
  // "compute", "latency", "overhead", or the level of a row that is bound by memory.
  const char* bound_text() const;
  double share() const { return floor_ns / wall_ns; }
  // Its stated work is more than it does, or the roofs are too low.
  bool is_over() const { return share() > kMostAtLimit; }

  Bound bound = Bound::kLatency;
  const char* level = nullptr;  // that its bytes take longest to come from, if it states any
  double floor_ns = 0;          // these two are of all its calls
  double wall_ns = 0;
};

// Gives the rows their multiplies and, if the report has roofs, their floors. It then drops the
// rows by code that the query needed only for that.
void add_limits(const Query& query, v1::Report& report);

// Nothing unless all of the row's work is known.
std::optional<Limit> limit_of(const ReportRow& row);
// Whether its calls are so short that calling them may take most of their time.
bool is_tiny(const ReportRow& row);
// Its time beyond its floor, or without a limit all of its own time.
double most_gain_ns(const ReportRow& row);

}  // namespace opstat::client
