// A report for spreadsheets: exact sums, one breakdown at a time. docs/reports.md describes it.
#pragma once

#include "client/model/query.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

// The header line, and the rest.
std::pair<std::string, std::string> csv_of(const v1::Report& report, const Query& query);

// For `opstat ps`.
std::string process_list_csv_of(const v1::Report& report);

}  // namespace opstat::client
