// Figures that follow from two or more of a line's counts.
#pragma once

#include "client/analysis/view.h"

namespace opstat::client {

struct Derived {
  std::optional<double> ipc;
  std::optional<double> mpki;  // of the view's misses
  std::optional<double> miss_rate;
  std::optional<double> branch_miss_rate;
  // The shares of top-down level 1.
  std::optional<double> retiring;
  std::optional<double> bad_speculation;
  std::optional<double> frontend_bound;
  std::optional<double> backend_bound;
};

Derived derive(const View& view, const Line& line);

}  // namespace opstat::client
