// A report for programs. docs/reports.md describes it.
#pragma once

#include "client/model/view_options.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

std::string json_of(const v1::Report& report, const ViewOptions& options, bool one_line);

}  // namespace opstat::client
