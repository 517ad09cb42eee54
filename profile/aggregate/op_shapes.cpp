#include "profile/aggregate/op_shapes.h"

namespace opstat::profile {

const OpShapes::Entry& OpShapes::refresh(OpId op, LabelId shape, Entry* entry) {
  constexpr size_t kMostEntries = 262'144;
  constexpr uint32_t kMostOfOp = 8192;
  if (op >= shapes_of_op_.size()) shapes_of_op_.resize(op + 1);
  const bool is_full = entries_.size() >= kMostEntries || shapes_of_op_[op] >= kMostOfOp;
  if (!entry && is_full && shape != kOtherLabel) {
    past_limit_.number = find(op, kOtherLabel).number;
    entry = &past_limit_;
  } else if (!entry) {
    entry = &entries_.add({op, shape});
    entry->number = ++shapes_of_op_[op];
  }
  entry->work = names_.work_of_shape(op, shape);
  entry->revision = names_.work_revision();
  return *entry;
}

}  // namespace opstat::profile
