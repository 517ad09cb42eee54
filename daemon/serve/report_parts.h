#pragma once

#include <functional>

namespace opstat::v1 {
class Report;
class ReportPart;
}  // namespace opstat::v1

namespace opstat::daemon {

// Gives a report to `write` in parts that each fit gRPC's default limit, and so uses it up. Stops
// and returns false when `write` does.
bool split_report(v1::Report& report, const std::function<bool(const v1::ReportPart&)>& write);

}  // namespace opstat::daemon
