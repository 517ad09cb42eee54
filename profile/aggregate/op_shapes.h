// Numbers the shapes that each op is called with, so that a cell can list its own in a few bits.
#pragma once

#include "profile/aggregate/keyed_vector.h"
#include "profile/names.h"

namespace opstat::profile {

class OpShapes {
 public:
  struct Key {
    uint64_t hash() const { return hash_of({op, shape}); }
    bool operator==(const Key&) const = default;

    OpId op = kOtherOp;
    LabelId shape = kNoLabel;
  };
  struct Entry {
    Key key;
    uint32_t number = 0;  // from 1 for each op, in the order of the entries
    uint64_t revision = 0;
    std::optional<Work> work{};  // of one call, as of that revision of the names
  };

  explicit OpShapes(const Names& names) : names_(names) {}

  [[gnu::always_inline]] const Entry& find(OpId op, LabelId shape) {
    Entry* entry = entries_.find({op, shape});
    return entry && entry->revision == names_.work_revision() ? *entry : refresh(op, shape, entry);
  }
  const SharedVector<Entry>& entries() const { return entries_.elements(); }

 private:
  const Entry& refresh(OpId op, LabelId shape, Entry* entry);

  const Names& names_;
  KeyedVector<Entry> entries_;
  std::vector<uint32_t> shapes_of_op_;
  Entry past_limit_;
};

}  // namespace opstat::profile
