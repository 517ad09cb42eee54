#include "profile/aggregate/aggregator.h"

namespace opstat::profile {

void Aggregator::on_iteration_begin(const Iteration& iteration) {
  if (iteration.ends_load) {
    window_.first = window_.steady = {};
    open_.clear();
    window_.load = {window().all, {}, {}};
    window_.load.wall_ns.add(minus_or_zero(iteration.begin_ns, window_.start_ns));
  }
  open_[iteration.id] = {};
}

void Aggregator::on_iteration_end(const Iteration& iteration, bool whole) {
  auto ended = open_.extract(iteration.id);
  if (!ended) return;
  if (!whole) {
    ++window_.spoiled_iterations;
    return;
  }
  Stage& stage = iteration.first ? window_.first : window_.steady;
  stage.tables.absorb(ended.mapped().batch, names_);
  if (ended.mapped().overflow) stage.tables.merge(*ended.mapped().overflow);
  const uint64_t ns = minus_or_zero(iteration.end_ns, iteration.begin_ns);
  stage.wall_ns.add(ns);
  constexpr size_t kMostPhases = 16;
  auto& phases = stage.wall_ns_by_phase;
  phases[phases.size() < kMostPhases || phases.contains(iteration.phase) ? iteration.phase
                                                                         : kOtherLabel]
      .add(ns);
}

void Aggregator::on_mishap(const Mishap& mishap) {
  if (mishap.fate == Mishap::Fate::kLost) window_.lost_calls += mishap.count;
  if (mishap.fate == Mishap::Fate::kUnmatched) window_.unmatched_markers += mishap.count;
  if (mishap.fate == Mishap::Fate::kIncomplete) window_.incomplete_calls += mishap.count;
  if (mishap.misuse != Mishap::Misuse::kNone) {
    window_.misuses[{mishap.misuse, mishap.op}] += mishap.count;
  }
}

const Window& Aggregator::window() {
  window_.all.absorb(all_, names_);
  return window_;
}

void Aggregator::restart(uint64_t start_ns) {
  all_ = {};
  window_ = {};
  window_.start_ns = start_ns;
}

}  // namespace opstat::profile
