// One report from every daemon that there is.
#pragma once

#include "client/connect/connection.h"

namespace opstat::client {

Result<v1::Report> gather_reports(const Endpoint& remote, const v1::GetReportRequest& request);

}  // namespace opstat::client
