// What it takes to know of one instruction to find a loop, and the multiplications in the loop.
#pragma once

#include <cstdint>
#include <span>

namespace opstat::collectors {

enum class Isa : uint8_t {
  kScalar,
  kSse,
  kAvx,
  kAvx2,
  kAvxVnni,
  kAvx512,
  kAvx512Vnni,
  kAvx512Bf16,
  kAvx512Fp16,
  kAmx,
  kNeon,
  kDotprod,
  kI8mm,
  kSve,
  kSme,
  kCount
};
enum class FactorType : uint8_t { kInt8, kInt16, kInt32, kBf16, kF16, kF32, kF64, kCount };

constexpr unsigned bits_of(FactorType type) {
  switch (type) {
    case FactorType::kInt8:
      return 8;
    case FactorType::kInt32:
    case FactorType::kF32:
      return 32;
    case FactorType::kF64:
      return 64;
    default:
      return 16;
  }
}

struct Instruction {
  enum class Flow : uint8_t {
    kNext,
    kCall,    // comes back to the next instruction
    kBranch,  // to the next instruction or to its target
    kJump,    // to its target
    kLeave,   // a return, a trap, or a jump to an address that is not in the instruction
  };

  uint8_t bytes = 0;  // 0 if there is no valid instruction
  Flow flow = Flow::kLeave;
  int32_t target = 0;  // from its own first byte

  // A multiplication of floating-point numbers or of vectors has `products`.
  uint16_t products = 0;
  Isa isa = Isa::kScalar;
  FactorType type = FactorType::kF32;
  bool needs_avx2 = false;  // or FMA; it need not multiply

  // The rest tells a scalar dot product from address arithmetic. Each mask has a bit for each
  // general register.
  uint8_t loaded_bytes = 0;  // of an integer, unless it is on the stack or at a fixed address
  bool multiplies_integers = false;  // of at most 32 bits, and neither is a constant
  uint32_t reads = 0;                // of a multiplication, only the factors
  uint32_t writes = 0;
  uint32_t addresses = 0;  // those that make up an address in memory
  uint32_t steps = 0;      // those of `addresses` that it also moves on
};

// Each decodes the instruction that the bytes begin with. Only an x86-64 build has the first.
Instruction decode_x86(std::span<const uint8_t> code);
Instruction decode_arm64(std::span<const uint8_t> code);

}  // namespace opstat::collectors
