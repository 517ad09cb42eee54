// Which ops of a stage state their FLOPs and bytes, and which run inside such an op. A stated
// figure covers all that is nested in the call, so a sum over several ops must leave the nested
// ones out. Only an op that states no work at all, as a view does, covers nothing.
#pragma once

#include "client/model/report_row.h"

namespace opstat::client {

inline bool covers_nested_ops(const v1::Row& row) {
  return row.work().flops() > 0 || row.work().bytes() > 0;
}

class StatedWork {
 public:
  StatedWork(const v1::Process& process, v1::Stage stage);

  // Whether a kernel that has stated no work is taken to do none. That is so only where no kernel
  // states bytes alone, as in old captures: there, views cannot be told from other kernels.
  bool is_taken_for_view(uint32_t op) const { return !ops_[op].states && states_only_arithmetic_; }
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
    bool states = false;  // these two for any of its calls
    bool covers = false;
    Nesting in_any;
    Nesting in_own_type;
  };

  std::vector<OfOp> ops_;
  bool states_only_arithmetic_ = true;
};

}  // namespace opstat::client
