// Debian's Capstone knows none of dotprod, i8mm, bf16 and SVE, so these are the encodings of the
// Arm Architecture Reference Manual. tests/instructions holds them against objdump.
#include <array>
#include <cstring>
#include <string_view>

#include "collectors/instructions/instruction.h"

namespace opstat::collectors {
namespace {

// The bits of an instruction from the highest down. A dot, or a bit that is left out, is any.
struct Encoding {
  consteval Encoding(const char* pattern) {
    for (uint32_t bit = 1U << 31; *pattern; ++pattern, bit >>= 1) {
      if (*pattern != '.') mask |= bit;
      if (*pattern == '1') value |= bit;
    }
  }
  bool matches(uint32_t word) const { return (word & mask) == value; }

  uint32_t mask = 0;
  uint32_t value = 0;
};

constexpr unsigned kByQ = 0;                          // 128 bits if bit 30 is set, and otherwise 64
constexpr std::string_view kTypeLetters = "bwiBhsd";  // in the order of FactorType

struct Arm64Multiply {
  Encoding encoding;
  Isa isa;
  std::string_view types;  // a letter for each value of bits 23 and 22
  unsigned bits = kByQ;    // its products times the bits of a factor; for SVE, the least
};

constexpr auto kArm64Multiplies = std::to_array<Arm64Multiply>({
    {"00011110..1......00010", Isa::kScalar, "sd-h"},  // fmul, fnmul
    {"00011111", Isa::kScalar, "sd-h"},                // fmadd and its kin
    {"01011111........0.01.0", Isa::kScalar, "h-sd"},  // fmla, fmls by element
    {"01011111........1001.0", Isa::kScalar, "h-sd"},  // fmul by element

    {"0.001110..1.....110011", Isa::kNeon, "sdsd"},       // fmla, fmls
    {"0.001110..0.....000011", Isa::kNeon, "-h-h"},       //   of halves
    {"0.001111........0.01.0", Isa::kNeon, "h-sd"},       //   by element
    {"0.101110..1.....110111", Isa::kNeon, "sd--"},       // fmul
    {"0.101110..0.....000111", Isa::kNeon, "-h--"},       //   of halves
    {"0.001111........1001.0", Isa::kNeon, "h-sd"},       //   by element
    {"0.001110..1.....111011", Isa::kNeon, "h-h-", 64},   // fmlal, fmlsl
    {"0.00111110......0.00.0", Isa::kNeon, "--h-", 64},   //   by element
    {"0.101110..1.....110011", Isa::kNeon, "h-h-", 64},   // fmlal2, fmlsl2
    {"0.10111110......1.00.0", Isa::kNeon, "--h-", 64},   //   by element
    {"0.001110..1.....100111", Isa::kNeon, "bwi-"},       // mul
    {"0.001111........1000.0", Isa::kNeon, "-wi-"},       //   by element
    {"0..01110..1.....100101", Isa::kNeon, "bwi-"},       // mla, mls
    {"0.101111........0.00.0", Isa::kNeon, "-wi-"},       //   by element
    {"0..01110..1.....101101", Isa::kNeon, "-wi-"},       // sqdmulh, sqrdmulh
    {"0.001111........110..0", Isa::kNeon, "-wi-"},       //   by element
    {"0..01110..1.....10.000", Isa::kNeon, "bwi-", 64},   // smlal, umlal, smlsl, umlsl
    {"0..01111........0.10.0", Isa::kNeon, "-wi-", 64},   //   by element
    {"0..01110..1.....110000", Isa::kNeon, "bwi-", 64},   // smull, umull
    {"0..01111........1010.0", Isa::kNeon, "-wi-", 64},   //   by element
    {"0.101110..0.....111111", Isa::kNeon, "-B-B"},       // bfdot, bfmlalb, bfmlalt
    {"0.001111.1......1111.0", Isa::kNeon, "-B-B"},       //   by element
    {"01101110..0.....111011", Isa::kNeon, "-B--", 256},  // bfmmla

    {"0..01110..0.....100101", Isa::kDotprod, "--b-"},    // sdot, udot
    {"0..01111........1110.0", Isa::kDotprod, "--b-"},    //   by element
    {"0.001110..0.....100111", Isa::kI8mm, "--b-"},       // usdot
    {"0.001111.0......1111.0", Isa::kI8mm, "b-b-"},       // sudot, usdot by element
    {"01.01110..0.....1010.1", Isa::kI8mm, "--b-", 256},  // smmla, ummla, usmmla

    {"01100101..1", Isa::kSve, "-hsd", 128},             // fmla, fmad and their kin
    {"01100100..1.....00000", Isa::kSve, "hhsd", 128},   //   indexed
    {"01100101..0.....000010", Isa::kSve, "-hsd", 128},  // fmul
    {"01100101..000010100", Isa::kSve, "-hsd", 128},     //   predicated
    {"01100101..011010100", Isa::kSve, "-hsd", 128},     //   by a constant
    {"01100100..1.....001000", Isa::kSve, "hhsd", 128},  //   indexed
    {"01100100011.....100000", Isa::kSve, "-B--", 128},  // bfdot
    {"01100100011.....010000", Isa::kSve, "-B--", 128},  //   indexed
    {"01100100..1.....111001", Isa::kSve, "-Bsd", 256},  // bfmmla, fmmla
    {"01100100..1.....10.00", Isa::kSve, "--hB", 64},    // fmlalb, bfmlalb and their kin
    {"01100100..1.....01.0", Isa::kSve, "--hB", 64},     //   indexed
    {"01000100........00000", Isa::kSve, "--bw", 128},   // sdot, udot, also indexed
    {"01000100..0.....011110", Isa::kSve, "--b-", 128},  // usdot
    {"01000100..1.....00011", Isa::kSve, "--b-", 128},   // sudot, usdot indexed
    {"01000101..0.....100110", Isa::kSve, "b-bb", 256},  // smmla, usmmla, ummla
    {"00000100..0......1", Isa::kSve, "bwi-", 128},      // mla, mls, mad, msb
    {"00000100..010000000", Isa::kSve, "bwi-", 128},     // mul
    {"00000100..1.....011000", Isa::kSve, "bwi-", 128},  //   unpredicated
    {"01000100..1.....00001", Isa::kSve, "wwi-", 128},   // mla, mls indexed
    {"01000100..1.....111110", Isa::kSve, "wwi-", 128},  // mul indexed
    {"01000100..1.....10", Isa::kSve, "--wi", 64},       // smlalb and its kin, indexed
    {"01000100..0.....010", Isa::kSve, "-bwi", 64},      // smlalb and its kin
    {"01000101..0.....0111", Isa::kSve, "-bwi", 64},     // smullb and its kin

    {"10000000..0", Isa::kSme, "--sd", 512},  // fmopa, fmops
    {"10000001..0", Isa::kSme, "--B-", 512},  // bfmopa, bfmops
    {"10000001..1", Isa::kSme, "--h-", 512},  // fmopa, fmops that widen
    {"1010000.", Isa::kSme, "--bw", 512},     // smopa and its kin
});

void add_arm64_products(uint32_t word, Instruction& out) {
  for (const Arm64Multiply& each : kArm64Multiplies) {
    if (!each.encoding.matches(word)) continue;
    const size_t type = kTypeLetters.find(each.types[word >> 22 & 3]);
    if (type == std::string_view::npos) continue;
    const unsigned bits = each.bits == kByQ ? 64U << (word >> 30 & 1) : each.bits;
    out.isa = each.isa;
    out.type = static_cast<FactorType>(type);
    out.products = static_cast<uint16_t>(each.isa == Isa::kScalar ? 1 : bits / bits_of(out.type));
    return;
  }
}

void add_arm64_flow(uint32_t word, Instruction& out) {
  using enum Instruction::Flow;
  const auto is = [&](Encoding encoding) { return encoding.matches(word); };
  const auto go = [&](Instruction::Flow flow, unsigned lowest_bit, unsigned bits) {
    out.flow = flow;
    out.target = (static_cast<int32_t>(word << (32 - lowest_bit - bits)) >> (32 - bits)) * 4;
  };
  out.flow = kNext;
  if (is("000101")) go(kJump, 0, 26);                         // b
  if (is("01010100") || is(".011010")) go(kBranch, 5, 19);    // b.ne, cbz
  if (is(".011011")) go(kBranch, 5, 14);                      // tbz
  if (is("1101011") || is("11010100001")) out.flow = kLeave;  // br, ret, brk
  if (is("100101") || is("1101011.001")) out.flow = kCall;    // bl, blr
}

void add_arm64_registers(uint32_t word, Instruction& out) {
  const auto is = [&](Encoding encoding) { return encoding.matches(word); };
  // Register 31 is the stack pointer, or zero.
  const auto at = [&](unsigned bit) { return (1U << (word >> bit & 31)) & ~(1U << 31); };
  if (is("..111.0") || is("..101.0")) {  // loads and stores of one register or of a pair
    const bool is_pair = is("..101");
    out.addresses = at(5) | (is("..111.00..1.........10") ? at(16) : 0);
    if (is("..111.00..0..........1") || is("..101.0.1")) out.steps = at(5);
    if (is(".....1") || (word >> 22 & (is_pair ? 1 : 3)) == 0) return;  // of vectors, or a store
    out.writes = at(0) | (is_pair ? at(10) : 0);
    if (out.addresses)
      out.loaded_bytes = static_cast<uint8_t>(is_pair ? 4 << (word >> 31) : 1 << (word >> 30));
  } else if (is("...100")) {  // arithmetic with a constant
    out.writes = at(0);
    if (!is("...10000") && !is("...100101")) out.reads = at(5);  // not adr or mov
  } else if (is("....101") && !is("...11010010")) {  // arithmetic on registers, but not ccmp
    out.writes = at(0);
    out.reads = at(5) | at(16);
    out.multiplies_integers = is("00011011000") || is("10011011.01");  // madd, smaddl, umaddl
  }
}

}  // namespace

Instruction decode_arm64(std::span<const uint8_t> code) {
  uint32_t word = 0;
  Instruction out;
  if (code.size() >= sizeof word) std::memcpy(&word, code.data(), sizeof word);
  if (word >> 16 == 0) return out;  // udf, as is memory that is still to be written
  out.bytes = sizeof word;
  add_arm64_flow(word, out);
  add_arm64_products(word, out);
  add_arm64_registers(word, out);
  return out;
}

}  // namespace opstat::collectors
