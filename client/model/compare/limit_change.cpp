#include "client/model/compare/limit_change.h"

#include <algorithm>
#include <functional>

#include "client/model/compare/statistics.h"
#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"

namespace opstat::client {
namespace {

using LimitSides = std::array<LimitChange::Runs, 2>;

// The answer of at least four fifths of the runs. Empty if they do not agree.
std::string agreed(const LimitChange::Runs& runs, const auto& answer_of) {
  std::map<std::string, size_t> votes;
  for (const RunLimit* run : runs) {
    if (!run) continue;
    std::string answer = std::invoke(answer_of, *run);
    if (5 * ++votes[answer] >= 4 * runs.size()) return answer;
  }
  return "";
}

std::string majority_kernel(const RunLimit& run) {
  uint64_t all_ns = run.unread_ns;
  for (const auto& [kernel, ns] : run.kernels_ns) all_ns += ns;
  for (const auto& [kernel, ns] : run.kernels_ns) {
    if (2 * ns > all_ns) return kernel;
  }
  return "";
}

std::string kernel_of_side(const LimitChange::Runs& runs) {
  // At the slowest timer this is 8 samples, which an even mix gives to one kernel once in 256
  // times.
  constexpr uint64_t kLeadNs = 80'000'000;
  std::string kernel = agreed(runs, majority_kernel);
  if (kernel.empty()) return "";
  uint64_t own_ns = 0;
  uint64_t rivals_ns = 0;
  uint64_t all_ns = 0;
  for (const RunLimit* run : runs) {
    if (!run) continue;
    for (const auto& [name, ns] : run->kernels_ns) (name == kernel ? own_ns : rivals_ns) += ns;
    rivals_ns += run->unread_ns;
    all_ns += run->sampled_ns;
  }
  const Isa isa{
      .name = {}, .type = {}, .share = static_cast<double>(own_ns) / static_cast<double>(all_ns)};
  return own_ns >= kLeadNs + 3 * rivals_ns && isa.is_typical() ? kernel : "";
}

bool differ_by(double factor, double a, double b) {
  return std::max(a, b) > factor * std::min(a, b);
}

// The time that one roof asks for, by the name of its bound.
double roof_ns(const Floor& floor, std::string_view bound) {
  const auto* level = std::ranges::find(kMemoryLevels, bound);
  return level == kMemoryLevels.end()
             ? floor.compute_as_run_ns
             : floor.memory_ns[static_cast<size_t>(level - kMemoryLevels.begin())];
}

// Tells a real change of bound from a row that hovers between two.
class BoundJudge {
 public:
  BoundJudge(LimitSides sides, LimitChange::OldAndNew bounds, double chance)
      : sides_(std::move(sides)), bounds_(std::move(bounds)), chance_(chance) {
    for (LimitChange::Runs& runs : sides_)
      std::erase_if(runs, [](const RunLimit* run) { return !run || run->bound.empty(); });
  }

  bool is_clear() const {
    if (bounds_[0] == "latency" || bounds_[1] == "latency") {
      const Change share = change_in([](const RunLimit& run) {
        return std::max(run.floor.ns, run.floor.compute_as_run_ns) / run.running_ns;
      });
      return bounds_[0] == "latency" ? share.after > kClearly * share.before
                                     : share.before > kClearly * share.after;
    }
    constexpr double kLead = 1.25;
    const Change of_old =
        change_in([&](const RunLimit& run) { return roof_ns(run.floor, bounds_[0]) / run.calls; });
    const Change of_new =
        change_in([&](const RunLimit& run) { return roof_ns(run.floor, bounds_[1]) / run.calls; });
    return of_old.before > kLead * of_new.before && of_new.after > kLead * of_old.after;
  }

  bool has_other_work() const {
    return std::ranges::any_of(std::array{&RunLimit::flops, &RunLimit::bytes}, [&](auto amount) {
      const Change work = change_in([&](const RunLimit& run) { return run.*amount / run.calls; });
      return differ_by(1.1, work.before, work.after) && (!work.error || work.is_beyond_noise());
    });
  }

  bool has_other_time() const {
    const Change time = change_in([](const RunLimit& run) { return run.running_ns / run.calls; });
    if (time.error) return time.is_beyond_noise() && differ_by(kClearly, time.before, time.after);
    // The noise is unknown, so it takes more than a busy machine does to a row.
    constexpr double kLongNs = 50e6;
    const LimitChange::Runs& slower = sides_[time.after > time.before];
    return differ_by(3, time.before, time.after) &&
           std::ranges::all_of(slower, [](const RunLimit* run) {
             return run->running_ns >= kLongNs && 10 * run->cpu_wait_ns < run->running_ns;
           });
  }

 private:
  static constexpr double kClearly = 1.5;

  Change change_in(const auto& figure_of) const {
    std::array<std::vector<double>, 2> figures;
    for (size_t side = 0; side < sides_.size(); ++side) {
      for (const RunLimit* run : sides_[side]) figures[side].push_back(figure_of(*run));
    }
    return estimate_change(figures[0], figures[1], false, chance_);
  }

  LimitSides sides_;
  LimitChange::OldAndNew bounds_;
  double chance_;
};

bool are_two(const LimitChange::OldAndNew& names) {
  return !names[0].empty() && !names[1].empty() && names[0] != names[1];
}

}  // namespace

std::shared_ptr<const RunLimit> RunLimit::of(const ReportRow& row) {
  RunLimit run;
  for (const auto& [kind, cpu_ns] : row.multiplies) {
    if (!kind.second.empty()) run.kernels_ns[Isa{kind.first, kind.second}.text()] = cpu_ns;
  }
  run.unread_ns = client::unread_ns(row.multiplies);
  run.sampled_ns = client::sampled_ns(row.multiplies);
  const std::optional<Limit> limit = limit_of(row);
  if (limit && limit->bound != Limit::Bound::kOverhead) {
    run.bound = limit->bound_text();
    run.floor = row.work.floor;
    run.calls = static_cast<double>(row.calls);
    run.flops = static_cast<double>(row.work.flops);
    run.bytes = static_cast<double>(row.work.bytes);
    run.cpu_wait_ns = static_cast<double>(row.cpu_wait_ns);
    run.running_ns = std::max(limit->wall_ns - run.cpu_wait_ns, 1.0);
  }
  if (run.sampled_ns == 0 && run.bound.empty()) return nullptr;
  return std::make_shared<const RunLimit>(std::move(run));
}

LimitChange LimitChange::between(const std::array<Runs, 2>& sides, double chance) {
  LimitChange change;
  const OldAndNew kernels{kernel_of_side(sides[0]), kernel_of_side(sides[1])};
  if (are_two(kernels)) change.kernel = kernels;
  const OldAndNew bounds{agreed(sides[0], &RunLimit::bound), agreed(sides[1], &RunLimit::bound)};
  if (!are_two(bounds)) return change;
  const BoundJudge judge(sides, bounds, chance);
  if (judge.is_clear() && (change.kernel || judge.has_other_work() || judge.has_other_time()))
    change.bound = bounds;
  return change;
}

}  // namespace opstat::client
