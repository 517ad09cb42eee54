// Names the places in a report's code. That may take seconds, so it is done for all of them at
// once, and never on the thread that counts.
#pragma once

#include "collectors/symbols/address_space.h"

namespace opstat::v1 {
class Code;
}

namespace opstat::collectors {

class Naming {
 public:
  // `out` must stay where it is until finish().
  void add(const AddressSpace::Places& places, profile::CodeId code, v1::Code& out);
  void finish(bool lines);

 private:
  using Wanted = std::map<uint64_t, std::vector<v1::Code*>>;  // by offset

  std::map<std::shared_ptr<Binary>, Wanted> in_binaries_;
  std::map<std::shared_ptr<const os::Fd>, Wanted> generated_;
};

}  // namespace opstat::collectors
