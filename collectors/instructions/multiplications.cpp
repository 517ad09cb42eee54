#include "collectors/instructions/multiplications.h"

#include <algorithm>
#include <array>
#include <bit>

namespace opstat::collectors {
namespace {

constexpr std::array<std::string_view, static_cast<size_t>(Isa::kCount)> kIsaNames{
    "scalar",      "sse", "avx",  "avx2",    "avx-vnni", "avx512", "avx512-vnni", "avx512-bf16",
    "avx512-fp16", "amx", "neon", "dotprod", "i8mm",     "sve",    "sme"};
constexpr std::array<std::string_view, static_cast<size_t>(FactorType::kCount)> kTypeNames{
    "int8", "int16", "int32", "bf16", "f16", "f32", "f64"};

using ProductsByType = std::array<uint32_t, kTypeNames.size()>;

// Addresses and hashes are multiplied with the same instructions as the integers of a scalar dot
// product. So a product counts only if the loop calls nothing, has loaded both factors from
// addresses that move, and makes no address of any such product.
ProductsByType scalar_integer_products(std::span<const Instruction* const> loop) {
  uint32_t moving = 0;
  bool multiplies = false;
  for (const Instruction* each : loop) {
    if (each->flow == Instruction::Flow::kCall) return {};
    moving |= each->writes | each->steps;
    multiplies = multiplies || each->multiplies_integers;
  }
  if (!multiplies) return {};
  ProductsByType products{};
  std::array<uint8_t, 32> loaded{};  // the bytes of the data that each register's value comes from
  uint32_t has_product = 0;
  // The path begins anywhere in the loop, so only the last round knows of all that comes before.
  for (int round = 0; round < 3; ++round) {
    products = {};
    for (const Instruction* each : loop) {
      if (round == 2 && each->addresses & has_product) return {};
      uint8_t widest = each->addresses & moving ? each->loaded_bytes : 0;
      bool all_loaded = !each->addresses || widest;
      for (uint32_t left = each->reads; left; left &= left - 1) {
        widest = std::max(widest, loaded[std::countr_zero(left)]);
        all_loaded = all_loaded && loaded[std::countr_zero(left)];
      }
      // On x86-64 a factor on the stack is in neither mask.
      const bool has_two = std::popcount(each->reads) + (each->addresses != 0) == 2;
      const bool counts =
          each->multiplies_integers && has_two && all_loaded && widest > 0 && widest <= 4;
      if (counts) ++products[std::bit_width(widest) - 1];
      const bool passes_on = counts || each->reads & has_product;
      has_product = passes_on ? has_product | each->writes : has_product & ~each->writes;
      for (uint32_t left = each->writes; left; left &= left - 1)
        loaded[std::countr_zero(left)] = widest;
    }
  }
  return products;
}

}  // namespace

Multiplications multiplications_of(std::span<const Instruction* const> path, bool is_loop) {
  ProductsByType of_type = is_loop ? scalar_integer_products(path) : ProductsByType{};
  std::array<std::array<uint32_t, kIsaNames.size()>, kTypeNames.size()> of_isa{};
  for (size_t type = 0; type < of_type.size(); ++type)
    of_isa[type][static_cast<size_t>(Isa::kScalar)] = of_type[type];
  // AVX2 kept AVX's plain multiplications, so only the other instructions tell the two apart.
  const bool has_avx2 = std::ranges::any_of(path, &Instruction::needs_avx2);
  for (const Instruction* each : path) {
    const Isa isa = each->isa == Isa::kAvx && has_avx2 ? Isa::kAvx2 : each->isa;
    of_type[static_cast<size_t>(each->type)] += each->products;
    of_isa[static_cast<size_t>(each->type)][static_cast<size_t>(isa)] += each->products;
  }
  const auto index_of_most = [](const auto& all) {
    return static_cast<size_t>(std::ranges::max_element(all) - all.begin());
  };
  const size_t type = index_of_most(of_type);
  if (of_type[type] == 0) return {};
  return {kIsaNames[index_of_most(of_isa[type])], kTypeNames[type]};
}

}  // namespace opstat::collectors
