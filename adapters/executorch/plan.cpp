#include "adapters/executorch/plan.h"

#include "adapters/common/memo.h"

namespace opstat::adapters::executorch {
namespace {

template <typename Number>
Number read(const char* at) {
  Number number{};
  if (at) std::memcpy(&number, at, sizeof number);
  return number;
}

// A table, a vector or a string. One that is absent has no fields and no items.
class Flat {
 public:
  explicit Flat(const void* start) : start_(static_cast<const char*>(start)) {}

  template <typename Number>
  Number number(size_t field) const {
    return read<Number>(place_of(field));
  }
  Flat child(size_t field) const { return behind(place_of(field)); }

  uint32_t size() const { return read<uint32_t>(start_); }
  Flat item(size_t index) const {
    return behind(index < size() ? start_ + sizeof(uint32_t) * (1 + index) : nullptr);
  }
  std::string_view bytes(size_t of_item = 1) const {
    return {start_ ? start_ + sizeof(uint32_t) : "", size() * of_item};
  }

 private:
  static Flat behind(const char* offset) {
    return Flat(offset ? offset + read<uint32_t>(offset) : nullptr);
  }

  // A table's list of its fields' offsets comes after two sizes, of which the first is the list's.
  const char* place_of(size_t field) const {
    if (!start_) return nullptr;
    const char* list = start_ - read<int32_t>(start_);
    const size_t at = sizeof(uint16_t) * (2 + field);
    const uint16_t offset = at < read<uint16_t>(list) ? read<uint16_t>(list + at) : uint16_t{0};
    return offset ? start_ + offset : nullptr;
  }

  const char* start_;
};

// The fields of the tables in ExecuTorch's program.fbs.
enum PlanField { kName = 0, kValues = 2, kChains = 5, kOperators, kDelegates, kBufferSizes };
enum ChainField { kInstructions = 2 };
enum InstructionField { kCallType, kCall };
enum CallField { kCallee };
enum CalleeField { kCalleeName, kOverload };
enum CallType { kKernelCall = 1, kDelegateCall };

}  // namespace

std::string_view method_name(const void* plan) { return Flat(plan).child(kName).bytes(); }

uint64_t plan_identity(const void* plan) {
  return Hash()
      .number(reinterpret_cast<uintptr_t>(plan))
      .text(method_name(plan))
      .number(Flat(plan).child(kValues).size())
      .text(Flat(plan).child(kBufferSizes).bytes(sizeof(int64_t)))
      .value();
}

std::optional<Instruction> instruction_at(const void* plan, size_t chain, size_t index) {
  const Flat instruction = Flat(plan).child(kChains).item(chain).child(kInstructions).item(index);
  const auto type = instruction.number<uint8_t>(kCallType);
  const auto callee = instruction.child(kCall).number<uint32_t>(kCallee);
  if (type == kDelegateCall)
    return Instruction{Flat(plan).child(kDelegates).item(callee).child(kCalleeName).bytes(), "",
                       true};
  if (type != kKernelCall) return std::nullopt;
  const Flat its = Flat(plan).child(kOperators).item(callee);
  return Instruction{its.child(kCalleeName).bytes(), its.child(kOverload).bytes(), false};
}

}  // namespace opstat::adapters::executorch
