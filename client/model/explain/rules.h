// The causes of slowness that `opstat explain` knows. Each is a rule that looks at one phase.
#pragma once

#include <fmt/format.h>

#include "client/model/explain/explanation.h"
#include "client/model/explain/roof_lookup.h"
#include "client/model/numbers.h"
#include "os/text.h"

namespace opstat::client::rules {

// What a rule looks at.
struct Scene {
  Sum count(const ReportRow& row, std::optional<size_t> event) const {
    return event ? row.counts[*event].value_or(Sum{}) : Sum{};
  }
  Sum cpu(const ReportRow& row) const { return count(row, phase.blocks.known.cpu_time); }
  std::string percent(double ns) const { return fixed_text(100 * ns / phase.wall_ns, 0) + "%"; }

  bool runs_on(std::string_view runtime) const {
    return std::ranges::any_of(phase.process->runtimes(),
                               [&](const std::string& name) { return name.starts_with(runtime); });
  }
  // Any op's wall time may then be mostly a wait for a CPU.
  bool lacks_cpus() const {
    return 5 * phase.blocks.all_ops.cpu_wait_ns > phase.blocks.all_ops.self_ns || is_throttled();
  }
  bool is_throttled() const {
    return 5 * phase.process->quota().throttled_periods() > phase.process->quota().periods();
  }

  const ExplainedPhase& phase;
  const RoofLookup& roofs;
  double denormal_slowdown;
};

// What a rule has found.
struct Case {
  double gain_ns = 0;
  std::string evidence;
  std::string remedy;
};

// The blocks that a rule applies to.
struct Culprits {
  // `gain_in` gives 0 for the others.
  Culprits(const Scene& scene, const auto& gain_in) {
    for (const ReportRow& row : scene.phase.blocks.rows) {
      const double gain = gain_in(row);
      if (gain <= 0) continue;
      gain_ns += gain;
      if (!worst || gain > worst_gain_ns) std::tie(worst, worst_gain_ns) = std::pair(&row, gain);
      all.add(row);
      all.work.add(row.work);
      ++blocks;
    }
    if (!worst) return;
    names = fmt::format("{}{}, with {} of the time,", os::shorten(os::printable(worst->name), 40),
                        blocks > 1 ? fmt::format(" and {} more", blocks - 1) : "",
                        scene.percent(static_cast<double>(all.self_ns)));
  }

  // For a verb that agrees with `names`.
  const char* verb(const char* of_one, const char* of_several) const {
    return blocks > 1 ? of_several : of_one;
  }

  ReportRow all;
  const ReportRow* worst = nullptr;
  double worst_gain_ns = 0;
  double gain_ns = 0;
  size_t blocks = 0;
  std::string names;
};

std::optional<Case> older_instructions(const Scene& scene);
std::optional<Case> emulated_type(const Scene& scene);
std::optional<Case> denormals(const Scene& scene);
std::optional<Case> reorders(const Scene& scene);
std::optional<Case> tiny_ops(const Scene& scene);
std::optional<Case> saturated_bandwidth(const Scene& scene);
std::optional<Case> too_many_threads(const Scene& scene);
std::optional<Case> new_memory(const Scene& scene);

}  // namespace opstat::client::rules
