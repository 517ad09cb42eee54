#include "collectors/instructions/instruction.h"

#ifdef __x86_64__
#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace opstat::collectors {
namespace {

struct X86Multiply {
  std::string_view start;  // of its mnemonic, without the "v"
  FactorType type;
  Isa evex = Isa::kAvx512;  // its instruction set when it has that prefix
  bool is_scalar = false;
};

std::optional<X86Multiply> x86_multiply(std::string_view name) {
  using enum FactorType;
  constexpr std::array<X86Multiply, 14> kNamed{{{"tdpbf16", kBf16, Isa::kAmx},
                                                {"tdpfp16", kF16, Isa::kAmx},
                                                {"tdpb", kInt8, Isa::kAmx},
                                                {"pdpb", kInt8, Isa::kAvx512Vnni},
                                                {"pdpw", kInt16, Isa::kAvx512Vnni},
                                                {"dpbf16", kBf16, Isa::kAvx512Bf16},
                                                {"dpps", kF32},
                                                {"pmaddubsw", kInt8},
                                                {"pmaddwd", kInt16},
                                                {"pmullw", kInt16},
                                                {"pmulh", kInt16},
                                                {"pmulld", kInt32},
                                                {"pmuldq", kInt32},
                                                {"pmuludq", kInt32}}};
  constexpr std::array<std::string_view, 5> kFloating{"mul", "fmadd", "fmsub", "fnmadd", "fnmsub"};
  if (name.starts_with('v')) name.remove_prefix(1);
  for (const X86Multiply& each : kNamed) {
    if (name.starts_with(each.start)) return each;
  }
  if (std::ranges::none_of(kFloating, [&](auto start) { return name.starts_with(start); }))
    return std::nullopt;
  const char packing = name[name.size() - 2];  // as in "ps" and "ss"
  if (packing != 'p' && packing != 's') return std::nullopt;
  if (name.back() == 'h') return X86Multiply{name, kF16, Isa::kAvx512Fp16, packing == 's'};
  return X86Multiply{name, name.back() == 'd' ? kF64 : kF32, Isa::kAvx512, packing == 's'};
}

void add_x86_products(const ZydisDecodedInstruction& in, Instruction& out) {
  constexpr unsigned kTileBits = 16 * 16 * 512;  // each of 16 rows with each of 16 columns
  out.needs_avx2 = in.meta.isa_ext == ZYDIS_ISA_EXT_AVX2 || in.meta.isa_ext == ZYDIS_ISA_EXT_FMA;
  const auto multiply = x86_multiply(ZydisMnemonicGetString(in.mnemonic));
  if (!multiply) return;
  if (multiply->is_scalar) {
    out.isa = Isa::kScalar;
  } else if (in.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY) {
    out.isa = Isa::kSse;
  } else if (in.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX || multiply->evex == Isa::kAmx) {
    out.isa = multiply->evex;
  } else if (multiply->evex == Isa::kAvx512Vnni) {
    out.isa = Isa::kAvxVnni;
  } else {
    out.isa = out.needs_avx2 ? Isa::kAvx2 : Isa::kAvx;
  }
  const unsigned bits =
      out.isa == Isa::kAmx ? kTileBits : std::max<unsigned>(in.avx.vector_length, 128);
  out.type = multiply->type;
  out.products = static_cast<uint16_t>(multiply->is_scalar ? 1 : bits / bits_of(out.type));
}

void add_x86_flow(const ZydisDecodedInstruction& in, Instruction& out) {
  using enum Instruction::Flow;
  const auto& distance = in.raw.imm[0];
  if (distance.is_relative) out.target = static_cast<int32_t>(distance.value.s + in.length);
  switch (in.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      out.flow = distance.is_relative ? kBranch : kNext;
      break;
    case ZYDIS_CATEGORY_UNCOND_BR:
      out.flow = distance.is_relative ? kJump : kLeave;
      break;
    case ZYDIS_CATEGORY_CALL:
      out.flow = kCall;
      break;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_INTERRUPT:
      out.flow = kLeave;
      break;
    default:
      out.flow = in.mnemonic == ZYDIS_MNEMONIC_UD2 ? kLeave : kNext;
  }
}

uint32_t x86_register_bit(ZydisRegister part) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
  return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 && whole != ZYDIS_REGISTER_RSP
             ? 1U << ZydisRegisterGetId(whole)
             : 0;
}

void add_x86_registers(const ZydisDecodedInstruction& in,
                       std::span<const ZydisDecodedOperand> operands, Instruction& out) {
  for (const ZydisDecodedOperand& operand : operands) {
    const bool is_read = operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      if (is_read) out.reads |= x86_register_bit(operand.reg.value);
      if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        out.writes |= x86_register_bit(operand.reg.value);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      const uint32_t parts =
          x86_register_bit(operand.mem.base) | x86_register_bit(operand.mem.index);
      (in.mnemonic == ZYDIS_MNEMONIC_LEA ? out.reads : out.addresses) |= parts;
      if (is_read && out.addresses && operand.size <= 64)
        out.loaded_bytes = static_cast<uint8_t>(operand.size / 8);
    }
  }
  out.multiplies_integers =
      in.mnemonic == ZYDIS_MNEMONIC_IMUL && in.operand_width <= 32 && in.operand_count_visible == 2;
}

}  // namespace

Instruction decode_x86(std::span<const uint8_t> code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction in;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  Instruction out;
  // Two zeros are an addition that no compiler writes, and memory that is still to be written.
  if (code.empty() || (code.size() > 1 && code[0] == 0 && code[1] == 0) ||
      ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &in, operands.data())))
    return out;
  out.bytes = in.length;
  add_x86_flow(in, out);
  add_x86_products(in, out);
  if (in.meta.category != ZYDIS_CATEGORY_WIDENOP)
    add_x86_registers(in, std::span(operands).first(in.operand_count), out);
  return out;
}

}  // namespace opstat::collectors
#endif
