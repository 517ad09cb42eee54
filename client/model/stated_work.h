// Which ops of a stage state their FLOPs and bytes, and which run inside such an op. A stated
// figure covers all that is nested in the call, so a sum over several ops must leave the nested
// ones out.
#pragma once

#include "client/model/report_row.h"

namespace opstat::client {

class StatedWork {
 public:
  StatedWork(const v1::Process& process, v1::Stage stage);

  // For any of the op's calls.
  bool is_stated_by(uint32_t op) const { return ops_[op].states; }
  // What a row of one op adds to a sum that also has the ops around that op.
  WorkSum added_by(const ReportRow& row) const;

 private:
  struct OfOp {
    bool states = false;
    bool runs_inside = false;  // an op that states its work
    bool runs_outside = false;
  };

  std::vector<OfOp> ops_;
};

}  // namespace opstat::client
