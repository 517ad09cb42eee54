#include "client/render/data/explain_data.h"

#include <nlohmann/json.hpp>

#include "client/model/explain/explanation.h"
#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"

namespace opstat::client {
namespace {

// Its times and bytes are for one inference.
nlohmann::ordered_json ceiling_json(const ExplainedPhase& phase) {
  const v1::Summary& summary = phase.summary();
  const WorkSum& work = phase.work;
  const double inferences = phase.blocks.inferences();
  nlohmann::ordered_json json{{"phase", summary.phase()},
                              {"stage", stage_name(summary.stage())},
                              {"wall_ns", phase.wall_ns / inferences},
                              {"limited_ns", phase.limited_ns / inferences}};
  if (work.floor.ns > 0) {
    json["floor_ns"] = work.floor.ns / inferences;
    if (phase.has_ceiling() && summary.iterations())
      json["inferences_per_second"] = 1e9 * inferences / work.floor.ns;
    if (phase.has_ceiling() && summary.tokens())
      json["tokens_per_second"] = 1e9 * phase.units() / work.floor.ns;
    for (const auto& [key, amount] :
         {std::pair("flops", work.flops), std::pair("bytes", work.bytes),
          std::pair("weight_bytes", work.weight_bytes),
          std::pair("kv_cache_bytes", work.kv_cache_bytes),
          std::pair("activation_bytes", work.activation_bytes)})
      json[key] = static_cast<double>(amount) / inferences;
  }
  json["blocks"] = nlohmann::ordered_json::array();
  for (const ReportRow& row : phase.blocks.rows) {
    json["blocks"].push_back({{"name", row.name},
                              {"type", row.type},
                              {"calls", row.calls},
                              {"time_ns", {{"self", row.self_ns}}}});
    add_limit_json(row, json["blocks"].back());
  }
  return json;
}

}  // namespace

void add_limit_json(const ReportRow& row, nlohmann::ordered_json& json) {
  if (const std::optional<Limit> limit = limit_of(row)) {
    auto& out = json["limit"] = {{"bound", limit->bound_name()},
                                 {"floor_ns", limit->floor_ns / static_cast<double>(row.calls)},
                                 {"share", limit->share()},
                                 {"over", limit->is_over()}};
    if (limit->level) out["level"] = limit->level;
  }
  if (const std::optional<Isa> isa = isa_of(row.multiplies)) {
    json["isa"] = {{"name", isa->name},
                   {"type", isa->type},
                   {"share", isa->share},
                   {"sampled_ns", sampled_ns(row.multiplies)}};
  }
}

void add_explanation_json(const v1::Process& process, const v1::Roofs& roofs, const Query& query,
                          nlohmann::ordered_json& json) {
  json["ceilings"] = json["advice"] = nlohmann::ordered_json::array();
  if (process.calls() == 0) return;
  const Explanation explanation(process, roofs, query);
  for (const ExplainedPhase& phase : explanation.phases)
    json["ceilings"].push_back(ceiling_json(phase));
  for (const Advice& advice : explanation.advice) {
    nlohmann::ordered_json phases;
    for (const auto& [phase, ns] : advice.gains)
      phases[phase->summary().phase()] = ns / phase->wall_ns;
    json["advice"].push_back({{"kind", advice.kind},
                              {"title", advice.title},
                              {"evidence", advice.evidence},
                              {"remedy", advice.remedy},
                              {"gain", advice.gain_ns() / explanation.wall_ns()},
                              {"gain_by_phase", phases}});
  }
  if (explanation.advice.empty()) json["verdict"] = explanation.verdict();
}

}  // namespace opstat::client
