#include "client/model/explain/roof_lookup.h"

#include <algorithm>

namespace opstat::client {
namespace {

// No team does more than a larger one, nor more for each thread than a smaller one.
double for_team(const std::map<size_t, double>& by_threads, size_t threads) {
  const auto larger = by_threads.lower_bound(threads);
  if (larger == by_threads.begin()) return by_threads.empty() ? 0 : larger->second;
  const auto& [fewer, figure] = *std::prev(larger);
  const double scaled = figure * static_cast<double>(threads) / static_cast<double>(fewer);
  if (larger == by_threads.end()) return scaled;
  return larger->first == threads ? larger->second
                                  : std::min(scaled, std::max(figure, larger->second));
}

}  // namespace

RoofLookup::RoofLookup(const v1::Roofs& roofs) {
  for (const v1::Roofs::Compute& roof : roofs.compute()) {
    if (roof.threads() == 0 || !(roof.gops().best() > 0)) continue;
    compute_[{roof.isa(), roof.type()}][roof.threads()] = roof.gops().best();
    largest_team_ = std::max<size_t>(largest_team_, roof.threads());
  }
  for (const v1::Roofs::Memory& roof : roofs.memory()) {
    const auto level =
        static_cast<size_t>(std::ranges::find(kMemoryLevels, roof.level()) - kMemoryLevels.begin());
    if (level > kDram || roof.threads() == 0 || !(roof.gbps().best() > 0)) continue;
    gbps_[level][roof.threads()] = roof.gbps().best();
    capacities_[level][roof.threads()] = static_cast<double>(roof.capacity_bytes());
  }
}

bool RoofLookup::multiplies(std::string_view type) const {
  return std::ranges::any_of(compute_, [&](const auto& roof) { return roof.first.second == type; });
}

RoofLookup::Peak RoofLookup::best(std::string_view type, size_t threads) const {
  constexpr double kNoise = 0.03;  // within it, the later and so newer set is named
  Peak peak;
  for (const auto& [key, by_threads] : compute_) {
    if (key.second != type && (key.second != "f32" || (type == "f64" && multiplies(type))))
      continue;
    const double found = for_team(by_threads, threads);
    if (found > peak.gops * (1 - kNoise))
      peak = {key.first, key.second, std::max(found, peak.gops)};
  }
  return peak;
}

double RoofLookup::gops(std::string_view isa, std::string_view type, size_t threads) const {
  const auto found = compute_.find({isa, isa == "scalar" ? "f32" : roof_type(type)});
  return found == compute_.end() ? 0 : for_team(found->second, threads);
}

double RoofLookup::gbps(size_t level, size_t threads) const {
  return for_team(gbps_[level], threads);
}

// A shared cache does not grow with a team, and a large team may have no roof for it.
double RoofLookup::capacity(size_t level, size_t threads) const {
  const ByThreads& measured = capacities_[level];
  return measured.empty() ? 0 : for_team(measured, std::min(threads, measured.rbegin()->first));
}

}  // namespace opstat::client
