// Sums the samples by symbol, source line or address.
#pragma once

#include "client/model/query.h"
#include "client/model/report_row.h"

namespace opstat::client {

// One row for each place in the code and each `query.code_owner` that ran it. With `query.op`,
// only what ran inside that op.
std::vector<ReportRow> hot_code(const v1::Process& process, v1::Stage stage, const Query& query);

// "a.cpp:12" with its folders, or nothing.
std::string source_of(const v1::Code& code);

}  // namespace opstat::client
