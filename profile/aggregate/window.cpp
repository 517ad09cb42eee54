#include "profile/aggregate/window.h"

namespace opstat::profile {
namespace {

// Past a limit, further phases share one entry.
LabelId with_room(const auto& by_phase, LabelId phase) {
  return by_phase.size() < Inference::kMostPhases || by_phase.contains(phase) ? phase : kOtherLabel;
}

// The phase whose table gets a part of an inference.
LabelId phase_for(LabelId phase, const Inference& inference, const InferenceCalls& calls) {
  // A capture of the first release does not say when an inference changed its phase.
  if (inference.parts.empty())
    return calls.mislabelled_ns > inference.wall_ns() / 10 ? kNoLabel : inference.phase;
  // The moment between an inference's begin and its first opstat_phase is no phase of its own.
  const auto timed = std::ranges::find(inference.parts, phase, &Inference::Part::phase);
  const auto logged = std::ranges::find(calls.parts, phase, &InferenceCalls::Part::phase);
  const bool counts = timed != inference.parts.end() &&
                      (timed->tokens > 0 || timed->wall_ns > inference.wall_ns() / 100 ||
                       (logged != calls.parts.end() && logged->has_calls));
  return counts ? phase : inference.longest_part().phase;
}

}  // namespace

void InferenceCalls::Part::add_to(Tables& tables) const {
  if (earlier) tables.add(*earlier);
  tables.add(log);
}

void InferenceCalls::enter(LabelId phase) {
  const auto find = [&] { return std::ranges::find(parts, phase, &Part::phase); };
  if (find() == parts.end() && parts.size() >= Inference::kMostPhases) phase = kOtherLabel;
  if (find() == parts.end()) parts.push_back({phase});
  current_index = static_cast<size_t>(find() - parts.begin());
}

void InferenceCalls::restart(LabelId phase) {
  parts.resize(1);
  current_index = 0;
  mislabelled_ns = 0;
  is_too_long_to_repeat = false;
  Part& part = parts.front();
  part.phase = phase;
  part.has_calls = false;
  part.log.clear();
  part.earlier.reset();
  part.pieces.clear();
  part.to_repeat.clear();
}

PhaseLogs InferenceCalls::take_stand_in(const Inference& inference) {
  PhaseLogs logs;
  for (Part& part : parts)
    logs.emplace_back(phase_for(part.phase, inference, *this), std::exchange(part.to_repeat, {}));
  return logs;
}

void Stage::add_time(LabelId first_phase, const Histogram& ns) {
  wall_ns_by_first_phase[with_room(wall_ns_by_first_phase, first_phase)].merge(ns);
  wall_ns.merge(ns);
}

PhaseSums& Window::sums_of(Stage& stage, LabelId phase) const {
  phase = with_room(stage.phases, phase);
  if (const auto found = stage.phases.find(phase); found != stage.phases.end())
    return found->second;
  const Tables empty(options.wanted, options.budget);
  return stage.phases.emplace(phase, PhaseSums{empty, empty}).first->second;
}

void Window::end_load(uint64_t time, const CallLog& pieces,
                      std::span<const InferenceCalls* const> open) {
  if (options.is_interval) unstaged.add(std::move(sums_of(outside).tables));
  Stage all;
  PhaseSums& sums = sums_of(all);
  sums.tables.add(options.is_interval ? unstaged : std::exchange(unstaged, sums.tables));
  for (Stage* stage : {&load, &first, &steady, &outside}) {
    for (auto& [phase, each] : std::exchange(*stage, {}).phases) {
      if (!options.is_interval) sums.tables.add(std::move(each.tables));
    }
  }
  for (const InferenceCalls* calls : options.is_interval ? open.first(0) : open) {
    for (const InferenceCalls::Part& part : calls->parts) part.add_to(sums.tables);
  }
  sums.pieces.add(pieces);
  all.wall_ns.add(minus_or_zero(time, options.start_ns));
  load = std::move(all);
  outside_ns = empty_inferences = 0;
}

void Window::add(const Inference& inference, bool whole, const InferenceCalls& calls) {
  spoiled_inferences += !whole;
  if (!whole && options.is_interval) return;
  Stage& stage = !whole ? outside : inference.first ? first : steady;
  for (const InferenceCalls::Part& part : calls.parts) {
    PhaseSums& sums = sums_of(stage, whole ? phase_for(part.phase, inference, calls) : kNoLabel);
    part.add_to(sums.tables);
    if (part.pieces.size()) sums.pieces.add(part.pieces);
  }
  if (!whole) return void(outside_ns += inference.wall_ns());
  const bool is_unmarked = calls.series.is_unmarked;
  stage.unmarked += is_unmarked;
  empty_inferences +=
      !is_unmarked && std::ranges::none_of(calls.parts, [](const InferenceCalls::Part& part) {
        return part.has_calls || part.pieces.size() > 0;
      });

  Histogram ns;
  ns.add(inference.wall_ns());
  stage.add_time(inference.phase, ns);
  if (inference.parts.empty()) {
    PhaseSums& sums = sums_of(stage, phase_for(inference.phase, inference, calls));
    sums.wall_ns.add(inference.wall_ns());
    sums.tokens += inference.tokens;
    sums.unmarked += is_unmarked;
    return;
  }
  std::map<PhaseSums*, uint64_t> wall_ns;
  for (const Inference::Part& part : inference.parts) {
    PhaseSums& sums = sums_of(stage, phase_for(part.phase, inference, calls));
    wall_ns[&sums] += part.wall_ns;
    sums.tokens += part.tokens;
  }
  for (const auto& [sums, each_ns] : wall_ns) {
    sums->wall_ns.add(each_ns);
    sums->unmarked += is_unmarked;
  }
}

void Window::add_again(const PhaseLogs& calls, uint64_t before, uint64_t times) {
  for (const auto& [phase, log] : calls) {
    sums_of(steady, phase).tables.add_again(log, before, times);
    if (options.is_interval) unstaged.add_again(log, before, times);
  }
}

void Window::add(const MarkerError& error) {
  if (error.outcome == MarkerError::Outcome::kLost) lost_calls += error.count;
  if (error.outcome == MarkerError::Outcome::kUnmatched) unmatched_markers += error.count;
  if (error.outcome == MarkerError::Outcome::kIncomplete) incomplete_calls += error.count;
  if (error.misuse != MarkerError::Misuse::kNone) misuses[{error.misuse, error.op}] += error.count;
}

void Window::add(Window later) {
  unstaged.add(std::move(later.unstaged));
  for (Stage Window::*const stage : {&Window::first, &Window::steady, &Window::outside}) {
    for (auto& [phase, added] : (later.*stage).phases) {
      PhaseSums& sums = sums_of(this->*stage, phase);
      sums.tables.add(std::move(added.tables));
      sums.pieces.add(std::move(added.pieces));
      sums.wall_ns.merge(added.wall_ns);
      sums.tokens += added.tokens;
      sums.unmarked += added.unmarked;
    }
    (this->*stage).unmarked += (later.*stage).unmarked;
    for (const auto& [phase, ns] : (later.*stage).wall_ns_by_first_phase)
      (this->*stage).add_time(phase, ns);
  }
  outside_ns += later.outside_ns;
  lost_calls += later.lost_calls;
  unmatched_markers += later.unmatched_markers;
  incomplete_calls += later.incomplete_calls;
  spoiled_inferences += later.spoiled_inferences;
  empty_inferences += later.empty_inferences;
  for (const auto& [key, count] : later.misuses) misuses[key] += count;
}

bool Window::merge_some() {
  for (Stage* stage : {&load, &first, &steady, &outside}) {
    for (auto& [phase, sums] : stage->phases) {
      if (sums.tables.merge_some() || sums.pieces.merge_some()) return true;
    }
  }
  return unstaged.merge_some();
}

size_t Window::cells() const {
  size_t cells = unstaged.size();
  for (const Stage* stage : {&load, &first, &steady, &outside}) {
    for (const auto& [phase, sums] : stage->phases) cells += sums.tables.size();
  }
  return cells;
}

}  // namespace opstat::profile
