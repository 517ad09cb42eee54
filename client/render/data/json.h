// A report for programs. docs/reports.md describes it.
#pragma once

#include "client/model/query.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

std::string json_of(const v1::Report& report, const Query& query, bool one_line);

}  // namespace opstat::client
