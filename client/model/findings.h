// The few things in a report that call for action, each with the figures behind it.
#pragma once

#include "client/model/query.h"
#include "opstat/v1/report.pb.h"

namespace opstat::client {

struct Finding {
  std::string kind;  // as docs/findings.md lists them
  std::string op;    // empty if it is of the process
  std::string text;
  std::vector<std::pair<std::string, double>> figures;
};

// At most one of each kind, the weightiest first. The query chooses the stage and the ops.
std::vector<Finding> find_findings(const v1::Process& process, const Query& query);

}  // namespace opstat::client
