// Figures that follow from a row's counts, each with its quality.
#pragma once

#include "client/model/quantity.h"
#include "client/model/view.h"

namespace opstat::client {

struct Derived {
  Quantity ipc;
  Quantity mpki;  // of the view's misses
  Quantity miss_rate;
  Quantity branch_miss_rate;
  // The shares of top-down level 1.
  Quantity retiring;
  Quantity bad_speculation;
  Quantity frontend_bound;
  Quantity backend_bound;
};

Derived derive(const View& view, const ReportRow& row);

// The part of the row's CPU time that came from other threads than the caller.
Quantity workers_share(const View& view, const ReportRow& row);
// The part of the row's CPU time in which threads only waited.
Quantity waiting_share(const View& view, const ReportRow& row);
// Teams::efficiency, with its quality.
Quantity parallel_efficiency(const View& view, const ReportRow& row);

}  // namespace opstat::client
