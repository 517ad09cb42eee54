// How a row's CPU time is split among its threads, each share with its quality.
#pragma once

#include "client/model/quantity.h"
#include "client/model/view.h"

namespace opstat::client {

// The part of the row's CPU time that came from other threads than the caller.
Quantity workers_share(const View& view, const ReportRow& row);
// The part of the row's CPU time in which threads only waited.
Quantity waiting_share(const View& view, const ReportRow& row);
// Teams::efficiency, with its quality.
Quantity parallel_efficiency(const View& view, const ReportRow& row);

}  // namespace opstat::client
