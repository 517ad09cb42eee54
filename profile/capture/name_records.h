// A process's names, to records and back.
#pragma once

#include "profile/names.h"

namespace opstat::v1 {
class Record_Names;
}

namespace opstat::profile {

// Serialized, in their order.
using Records = std::vector<std::string>;

class NameWriter {
 public:
  // Adds what is new or has changed since the last skip().
  void write(const NameList& names, uint32_t process, Records& out) const;
  bool is_behind(const NameList& names) const { return names.revision() != revision_; }
  // The next write() is to start from here.
  void skip(const NameList& names) {
    *this = {names.revision(), names.label_count(), names.path_count()};
  }

  NameWriter() = default;

 private:
  NameWriter(uint64_t revision, size_t labels, size_t paths)
      : revision_(revision), labels_(labels), paths_(paths) {}

  uint64_t revision_ = 0;
  size_t labels_ = kOtherLabel + 1;
  size_t paths_ = kOtherPath + 1;
};

// Returns false if they do not fit those that `names` has.
bool read_names(const v1::Record_Names& record, Names& names);

}  // namespace opstat::profile
