#include "client/model/explain/explanation.h"

#include <fmt/format.h>

#include "client/model/explain/advice.h"
#include "client/model/explain/limit.h"
#include "client/model/explain/row_sets.h"
#include "client/model/phases.h"
#include "client/model/refusal.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// A stated figure covers all that is nested in the call.
WorkSum outermost_work(const v1::Process& process, v1::Stage stage) {
  std::map<OpPath, const v1::Row*> with_floors;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == stage && row.breakdown() == v1::BREAKDOWN_PATH && row.floor().ns() > 0)
      with_floors[op_path_of(row)] = &row;
  }
  WorkSum work;
  const OpPath* outer = nullptr;
  for (const auto& [path, row] : with_floors) {
    if (outer && is_within(path, *outer)) continue;
    outer = &path;
    work.add(ReportRow(process, *row).work);
  }
  return work;
}

}  // namespace

ExplainedPhase::ExplainedPhase(std::shared_ptr<const v1::Process> its_process, v1::Stage stage)
    : process(std::move(its_process)),
      blocks(*process, stage, {.by = kByBlock, .sort = SortKey::gain()}),
      wall_ns(static_cast<double>(summary().iterations() ? summary().time_ns().total()
                                                         : blocks.all_ops.self_ns)),
      work(outermost_work(*process, summary().stage())) {
  uint64_t in_layers_ns = 0;
  for (const ReportRow& row : blocks.rows) in_layers_ns += limit_of(row) ? row.self_ns : 0;
  limited_ns = std::min(wall_ns, static_cast<double>(std::max(in_layers_ns, work.wall_ns)));
}

double ExplainedPhase::units() const {
  return static_cast<double>(summary().tokens() ? summary().tokens() : summary().iterations());
}

double Advice::gain_ns() const {
  double all = 0;
  for (const Gain& gain : gains) all += gain.ns;
  return all;
}

Explanation::Explanation(const v1::Process& process, const v1::Roofs& roofs, const Query& query)
    : is_only_inference(query.shows_only_inference) {
  const v1::Stage stage = query.stage.value_or(v1::STAGE_STEADY);
  if (stage != v1::STAGE_ALL) {
    for (const v1::Summary* part : phases_in(process, stage))
      phases.emplace_back(std::make_shared<const v1::Process>(part_of(process, *part)),
                          part->stage());
  }
  if (phases.empty())
    phases.emplace_back(std::shared_ptr<const v1::Process>(std::shared_ptr<void>(), &process),
                        stage);
  advice = find_advice(*this, roofs);
}

double Explanation::wall_ns() const {
  double all = 0;
  for (const ExplainedPhase& phase : phases) all += phase.wall_ns;
  return all;
}

bool Explanation::is_cold(const ExplainedPhase& phase) const {
  if (is_only_inference) return true;
  return phase.summary().stage() == v1::STAGE_FIRST &&
         std::ranges::any_of(phases, [](const ExplainedPhase& other) {
           return other.summary().stage() == v1::STAGE_STEADY;
         });
}

std::string Explanation::verdict() const {
  constexpr double kNearEnough = 0.8;
  double floor_ns = 0;
  double all_ns = 0;
  const ReportRow* farthest = nullptr;
  for (const ExplainedPhase& phase : phases) {
    if (is_cold(phase) && !is_only_inference) continue;
    if (phase.work.floor.ns > 0 && !phase.has_ceiling())
      return "The floors are longer than the time, so the stated work is too high or the roofs too "
             "low.";
    floor_ns += phase.work.floor.ns;
    all_ns += phase.wall_ns;
    for (const ReportRow& row : phase.blocks.rows) {
      if (!farthest || most_gain_ns(row) > most_gain_ns(*farthest)) farthest = &row;
    }
  }
  if (floor_ns == 0 || !farthest) {
    return phases.front().process->runtimes().empty()
               ? "No op states its work, so none has a limit. A program states it with "
                 "opstat_work, or with .work() in Python."
               : "opstat does not know the work of these ops, so they have no limit.";
  }
  if (floor_ns >= kNearEnough * all_ns) {
    return fmt::format(
        "There is nothing to gain from better kernels: the program runs at {:.0f}% of this "
        "machine's limit. Only less work, or more CPUs, would make it faster.",
        100 * floor_ns / all_ns);
  }
  if (refusal_of(*phases.front().process)) {
    return "opstat sees nothing to gain, but without samples it cannot judge the kernels. A row "
           "that reads latency may be bound by older instructions.";
  }
  if (is_only_inference)
    return "There is no advice on the kernels, and a cold inference gets no other.";
  return fmt::format(
      "opstat sees nothing to gain from the causes that it knows. {} has the most time {}, and "
      "`opstat run --by symbol` shows where that goes.",
      os::shorten(os::printable(farthest->name), 60),
      limit_of(*farthest) ? "beyond its floor" : "without a known limit");
}

Result<> check_explainable(const v1::Report& report) {
  if (report.processes().empty()) return {};
  if (!has_times(report.processes(0)))
    return fail("a simulation has no times, which explain needs");
  if (RoofLookup(report.roofs()).is_usable()) return {};
  return fail(
      "the limits of a machine with {} are not known. Run `opstat roofs` there at a quiet time, "
      "and then explain or record there; it keeps all CPUs busy for a few seconds",
      os::printable(report.cpu()));
}

}  // namespace opstat::client
