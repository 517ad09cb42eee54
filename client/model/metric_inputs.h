// What the formula of a metric may use: a row's counts and its stated work. The inputs own their
// numbers, so that a comparison can keep them after the report is gone, and add them up.
#pragma once

#include <map>

#include "client/model/report_row.h"

namespace opstat::client {

struct View;

struct MetricInputs {
  struct TopDown {
    std::string formula;
    double width = 0;
  };

  static MetricInputs of(const View& view, const ReportRow& row);
  // Made-up numbers for just those inputs that the view has. A metric that is absent for these is
  // absent for every row of the view.
  static MetricInputs possible_in(const View& view);

  bool has(std::string_view generic_name) const { return counts.contains(generic_name); }
  // Without waiting. It is absent if the event was not counted. "dram-bytes" covers the same calls
  // as `work`, nested ops included.
  Quantity count(std::string_view generic_name) const;
  // Of the farthest cache that was counted.
  Quantity misses() const { return count(misses_event); }
  // These two are lower bounds if some of the calls state no work.
  Quantity flops() const { return stated(work.flops); }
  Quantity bytes() const { return stated(work.bytes); }
  // One of those two for each nanosecond of the calls' wall time, which is in billions a second.
  Quantity per_ns(const Quantity& amount) const;

  MetricInputs scaled(double factor) const;
  void add(const MetricInputs& other);

  std::map<std::string, Quantity, std::less<>> counts;  // by the events' generic names
  std::string misses_event = "cache-misses";
  std::optional<TopDown> top_down;
  WorkSum work;

 private:
  Quantity stated(uint64_t amount) const;
};

}  // namespace opstat::client
