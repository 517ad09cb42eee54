// Finds the roof for any data type, level and number of threads, from those that were measured.
// Where it must guess, it guesses high, so that a floor stays a time that no kernel can beat.
#pragma once

#include <map>

#include "client/model/report_row.h"

namespace opstat::client {

// A floor of up to this many times the wall time still counts as at the limit, and not past it.
inline constexpr double kMostAtLimit = 1.05;
// What real kernels, and a quieter moment, can gain on a measured roof.
inline constexpr double kMostOverRoof = 1.25;

class RoofLookup {
 public:
  struct Peak {
    std::string_view isa;
    std::string_view type;
    double gops = 0;
  };

  // The roofs must outlive it.
  explicit RoofLookup(const v1::Roofs& roofs);

  bool is_usable() const { return best("f32", 1).gops > 0 && gbps(kDram, 1) > 0; }
  size_t largest_team() const { return largest_team_; }
  bool multiplies(std::string_view type) const;
  // f32 stands in for a type that it multiplies faster, or that the CPU lacks.
  Peak best(std::string_view type, size_t threads) const;
  // 0 if there is no such roof.
  double gops(std::string_view isa, std::string_view type, size_t threads) const;
  // By an index into kMemoryLevels. Both are 0 for a level that the machine lacks.
  double gbps(size_t level, size_t threads) const;
  double capacity(size_t level, size_t threads) const;

  static constexpr size_t kDram = kMemoryLevels.size() - 1;

 private:
  using ByThreads = std::map<size_t, double>;

  std::map<std::pair<std::string_view, std::string_view>, ByThreads> compute_;
  std::array<ByThreads, kMemoryLevels.size()> gbps_;
  std::array<ByThreads, kMemoryLevels.size()> capacities_;
  size_t largest_team_ = 1;
};

// The type of Roofs that has the speed of this type of multiplication.
inline std::string_view roof_type(std::string_view type) {
  return type == "int16" ? "int8" : type == "int32" ? "f32" : type;
}

}  // namespace opstat::client
