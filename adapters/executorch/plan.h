// Reads a method's ExecutionPlan, which is a FlatBuffers table of the .pte file. That format keeps
// the numbers of its fields from version to version, and the runtime has read the same fields
// first.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace opstat::adapters::executorch {

struct Instruction {
  std::string_view name;      // an operator's, or a delegate's back end
  std::string_view overload;  // of the operator
  bool is_delegate;
};

std::string_view method_name(const void* plan);

// It differs between the plans that are loaded at once, and nearly always between two plans that
// have had the same address.
uint64_t plan_identity(const void* plan);

// Nothing for an instruction that only jumps, moves or frees.
std::optional<Instruction> instruction_at(const void* plan, size_t chain, size_t index);

}  // namespace opstat::adapters::executorch
