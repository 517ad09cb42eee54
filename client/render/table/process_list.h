// Tables with a row for each process.
#pragma once

#include "client/model/view.h"
#include "client/render/table/page.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

inline constexpr const char* kNoProcessText =
    "No process is being counted. Start one that has markers, or use `opstat run -- COMMAND`.";

// With its arguments, if those are known.
std::string command_text(const v1::Process& process);
std::string mode_name(const v1::Process& process);
// Its Kubernetes pod and container, or empty.
std::string pod_text(const v1::Process& process);

// With a column for each event. A limit of 0 is none.
Page totals_table(Processes processes, size_t limit);

// For `opstat ps`.
Page process_list_of(const v1::Report& report);

}  // namespace opstat::client
