// Which kind of multiplication does most of the work of some instructions.
#pragma once

#include <string_view>

#include "collectors/instructions/instruction.h"

namespace opstat::collectors {

// Such as "avx2" and "f32". Both are empty for code that has none.
struct Multiplications {
  bool operator==(const Multiplications&) const = default;

  std::string_view isa;
  std::string_view type;
};

// Of instructions in the order in which they run. The type is the one with the most products, and
// the instruction set is the one with the most products of that type.
Multiplications multiplications_of(std::span<const Instruction* const> path, bool is_loop);

}  // namespace opstat::collectors
