// Sums the samples by symbol, source line or address.
#pragma once

#include "client/model/report_row.h"
#include "client/model/view_options.h"

namespace opstat::client {

// One row for each place in the code and each layer that ran it, or each op. With `options.op`,
// only what ran inside that op.
std::vector<ReportRow> hot_code(const v1::Process& process, v1::Stage stage,
                                const ViewOptions& options);

// "a.cpp:12" with its folders, or nothing.
std::string source_of(const v1::Code& code);

}  // namespace opstat::client
