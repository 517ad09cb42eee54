#include "client/model/explain/advice.h"

#include "client/model/explain/rules.h"

namespace opstat::client {
namespace {

struct AdviceRule {
  const char* kind;
  const char* title;
  std::optional<rules::Case> (*case_in)(const rules::Scene&);
  bool is_for_cold_phases = false;
};

constexpr std::array kAdviceRules{
    AdviceRule{"older-instructions", "Use this CPU's instructions", rules::older_instructions,
               true},
    AdviceRule{"emulated-type", "Use a type that this CPU multiplies", rules::emulated_type, true},
    AdviceRule{"denormals", "Flush denormal numbers", rules::denormals},
    AdviceRule{"reorders", "Move less data between layouts", rules::reorders},
    AdviceRule{"tiny-ops", "Make the ops larger", rules::tiny_ops},
    AdviceRule{"saturated-bandwidth", "Read fewer bytes", rules::saturated_bandwidth},
    AdviceRule{"too-many-threads", "Use fewer threads", rules::too_many_threads},
    AdviceRule{"new-memory", "Reuse memory", rules::new_memory},
};

}  // namespace

std::vector<Advice> find_advice(const Explanation& explanation, const v1::Roofs& roofs) {
  constexpr size_t kMostAdvice = 5;
  constexpr double kLeastOfPhase = 0.12;
  constexpr double kLeastOfAll = 0.03;
  const RoofLookup lookup(roofs);
  std::vector<Advice> all;
  for (const AdviceRule& rule : kAdviceRules) {
    Advice advice{rule.kind, rule.title, "", "", {}};
    double most_ns = 0;
    double all_ns = 0;
    for (const ExplainedPhase& phase : explanation.phases) {
      if (explanation.is_cold(phase) && !rule.is_for_cold_phases) continue;
      if (!explanation.is_cold(phase)) all_ns += phase.wall_ns;
      const auto found = phase.wall_ns > 0
                             ? rule.case_in({phase, lookup, roofs.denormal_slowdown()})
                             : std::nullopt;
      if (!found || found->gain_ns < kLeastOfPhase * phase.wall_ns) continue;
      advice.gains.push_back({&phase, std::min(found->gain_ns, phase.wall_ns)});
      if (found->gain_ns <= most_ns) continue;
      std::tie(most_ns, advice.evidence, advice.remedy) =
          std::tie(found->gain_ns, found->evidence, found->remedy);
      if (explanation.phases.size() > 1 && !phase.summary().phase().empty())
        advice.evidence.insert(0, "In " + os::printable(phase.summary().phase()) + ": ");
    }
    if (advice.gain_ns() > kLeastOfAll * all_ns) all.push_back(std::move(advice));
  }
  std::ranges::stable_sort(all, std::greater(), &Advice::gain_ns);
  if (all.size() > kMostAdvice) all.erase(all.begin() + kMostAdvice, all.end());
  return all;
}

}  // namespace opstat::client
