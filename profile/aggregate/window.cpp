#include "profile/aggregate/window.h"

namespace opstat::profile {
namespace {

Stage empty_stage(const Window::Options& options) {
  const Tables empty(options.wanted, options.budget);
  return {empty, empty};
}

}  // namespace

void InferenceCalls::add_to(Tables& tables) const {
  if (earlier) tables.add(*earlier);
  tables.add(log);
}

void Stage::add(Stage later) {
  tables.add(std::move(later.tables));
  pieces.add(std::move(later.pieces));
  for (const auto& [phase, ns] : later.wall_ns_by_phase) add_time(phase, ns);
}

void Stage::add_time(LabelId phase, const Histogram& ns) {
  constexpr size_t kMostPhases = 16;
  const bool fits = wall_ns_by_phase.size() < kMostPhases || wall_ns_by_phase.contains(phase);
  wall_ns_by_phase[fits ? phase : kOtherLabel].merge(ns);
  wall_ns.merge(ns);
}

Window::Window(const Options& its_options)
    : options(its_options),
      unstaged(options.wanted, options.budget),
      load(empty_stage(options)),
      first(load),
      steady(load) {}

void Window::end_load(uint64_t time, const CallLog& pieces,
                      std::span<const InferenceCalls* const> open) {
  Stage all = empty_stage(options);
  all.tables.add(options.is_interval ? unstaged : std::exchange(unstaged, all.tables));
  for (Stage* stage : {&load, &first, &steady}) {
    if (!options.is_interval) all.tables.add(std::move(stage->tables));
    *stage = empty_stage(options);
  }
  for (const InferenceCalls* calls : options.is_interval ? open.first(0) : open)
    calls->add_to(all.tables);
  all.pieces.add(pieces);
  all.wall_ns.add(minus_or_zero(time, options.start_ns));
  load = std::move(all);
}

void Window::add(const Inference& inference, bool whole, const InferenceCalls& calls) {
  if (!whole) {
    if (!options.is_interval) calls.add_to(unstaged);
    ++spoiled_inferences;
    return;
  }
  Stage& stage = inference.first ? first : steady;
  calls.add_to(stage.tables);
  if (calls.pieces.size()) stage.pieces.add(calls.pieces);
  Histogram ns;
  ns.add(minus_or_zero(inference.end_ns, inference.begin_ns));
  stage.add_time(inference.phase, ns);
}

void Window::add(const MarkerError& error) {
  if (error.outcome == MarkerError::Outcome::kLost) lost_calls += error.count;
  if (error.outcome == MarkerError::Outcome::kUnmatched) unmatched_markers += error.count;
  if (error.outcome == MarkerError::Outcome::kIncomplete) incomplete_calls += error.count;
  if (error.misuse != MarkerError::Misuse::kNone) misuses[{error.misuse, error.op}] += error.count;
}

void Window::add(Window later) {
  unstaged.add(std::move(later.unstaged));
  first.add(std::move(later.first));
  steady.add(std::move(later.steady));
  lost_calls += later.lost_calls;
  unmatched_markers += later.unmatched_markers;
  incomplete_calls += later.incomplete_calls;
  spoiled_inferences += later.spoiled_inferences;
  for (const auto& [key, count] : later.misuses) misuses[key] += count;
}

bool Window::merge_some() {
  return std::ranges::any_of(std::array{&unstaged, &load.tables, &first.tables, &first.pieces,
                                        &steady.tables, &steady.pieces},
                             &Tables::merge_some);
}

size_t Window::cells() const {
  return unstaged.size() + load.tables.size() + first.tables.size() + steady.tables.size();
}

}  // namespace opstat::profile
