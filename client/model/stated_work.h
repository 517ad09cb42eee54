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
  // The same for a layer's row and the sum of its type, which has only some of the layers around
  // it.
  WorkSum added_to_type_by(const ReportRow& layer) const;

 private:
  // Where an op runs, as to the ops that state their work.
  struct Nesting {
    WorkSum added_by(const ReportRow& row) const;

    bool runs_inside = false;
    bool runs_outside = false;
  };
  struct OfOp {
    bool states = false;
    Nesting in_any;
    Nesting in_own_type;
  };

  std::vector<OfOp> ops_;
};

}  // namespace opstat::client
