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
  // Adds what is new or has changed since it last did.
  void write(const Names& names, uint32_t process, Records& out);

 private:
  uint64_t revision_ = 0;
  size_t labels_ = kOtherLabel + 1;
  size_t paths_ = kOtherPath + 1;
};

// Returns false if they do not fit those that `names` has.
bool read_names(const v1::Record_Names& record, Names& names);

}  // namespace opstat::profile
