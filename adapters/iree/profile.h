// Reads a profile of IREE's, of format 1, as it is written.
#pragma once

#include <opstat/adapter.h>

#include <string_view>

#include "adapters/common/buffer.h"
#include "adapters/iree/dispatches.h"

namespace opstat::adapters::iree {

class Profile {
 public:
  static bool starts_with(std::string_view bytes);

  // Returns whether more is to come.
  bool add(std::string_view bytes);

 private:
  struct Function {
    uint64_t executable;
    uint32_t ordinal;
    opstat_op op;
  };

  bool read_record(std::string_view record);
  void read_functions(std::string_view payload);
  void read_events(std::string_view payload, uint64_t dropped);
  opstat_op op_of(uint64_t executable, uint32_t ordinal) const;

  bool started_ = false;
  Buffer<char> record_;  // so far
  Buffer<Function> functions_;
  Buffer<Dispatch> dispatches_;
};

}  // namespace opstat::adapters::iree
