// How much slower being counted has made a program. docs/overhead.md has the method.
#pragma once

#include <optional>

#include "opstat/v1/report.pb.h"

namespace opstat::client {

// Each part is a share of the time that the program would have taken by itself.
struct Slowdown {
  double total() const { return markers + hooks.value_or(0) + attaching + records.value_or(0); }

  double markers = 0;           // beyond those that the hooks' time has in it
  std::optional<double> hooks;  // unless an adapter has not measured its own
  double attaching = 0;
  std::optional<double> records;  // unless the daemon could not measure their prices
};

// Nothing without a count of CPU time or cycles.
std::optional<Slowdown> slowdown_of(const v1::Process& process, const v1::Summary& summary);

}  // namespace opstat::client
