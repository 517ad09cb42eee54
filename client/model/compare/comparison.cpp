#include "client/model/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "client/model/compare/conditions.h"
#include "client/model/known_events.h"
#include "os/text.h"

namespace opstat::client {
namespace {

constexpr double kChance = 0.05;  // of any false verdict on one metric

using Key = StageSums::Key;
using Side = std::vector<StageSums>;

// Whether each old run was next to the new one of its index.
bool ran_in_turn(const Comparison::Sides& sides) {
  if (sides[0].size() != sides[1].size()) return false;
  for (size_t index = 1; index < sides[0].size(); ++index) {
    if (std::max(sides[0][index - 1].start_unix_ns, sides[1][index - 1].start_unix_ns) >=
        std::min(sides[0][index].start_unix_ns, sides[1][index].start_unix_ns))
      return false;
  }
  return sides[0].size() > 1;
}

// A layer that is done by another kernel now is still that layer.
void match_retyped(std::array<Side, 2>& sides) {
  std::map<std::string, std::array<std::set<std::string>, 2>> types;
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const StageSums& run : sides[side]) {
      for (const auto& [key, sums] : run.rows) types[key.first][side].insert(key.second);
    }
  }
  for (const auto& [name, of_sides] : types) {
    if (of_sides[0].size() != 1 || of_sides[1].size() != 1) continue;
    for (StageSums& run : sides[0]) {
      auto row = run.rows.extract({name, *of_sides[0].begin()});
      if (!row) continue;
      row.key().second = *of_sides[1].begin();
      run.rows.insert(std::move(row));
    }
  }
}

// A type is "linear" where a layer has one kernel, and "Linear" where it has several.
void match_letter_case(std::array<Side, 2>& sides) {
  std::array<std::set<std::string>, 2> names;
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const StageSums& run : sides[side]) {
      for (const auto& [key, sums] : run.rows) names[side].insert(key.first);
    }
  }
  std::map<std::string, std::string> added;
  for (const std::string& name : names[1]) {
    if (!names[0].contains(name)) added[os::lower_case(name)] = name;
  }
  for (const std::string& name : names[0]) {
    const auto renamed = names[1].contains(name) ? decltype(added)::node_type()
                                                 : added.extract(os::lower_case(name));
    for (size_t run = 0; renamed && run < sides[0].size(); ++run) {
      auto row = sides[0][run].rows.extract({name, ""});
      if (!row) continue;
      row.key().first = renamed.mapped();
      sides[0][run].rows.insert(std::move(row));
    }
  }
}

// A sum is divided by `per`, and a derived metric is not. It is unknown if it was not counted well,
// and absent if the row has no such figure.
Quantity value_of(const RowSums& sums, const ComparedMetric& metric, double per) {
  if (metric.derived) {
    const Quantity value = sums.inputs ? metric.derived->compute(*sums.inputs) : Quantity{};
    return value.is_lower_bound() ? Quantity{} : value;
  }
  const auto found = sums.values.find(metric.name);
  if (found == sums.values.end() || !found->second) return {Quantity::State::kUnknown};
  return Quantity::exactly(*found->second / per);
}

double units_of(const StageSums& run) { return std::max(run.inferences, 1.0); }

class RowComparer {
 public:
  RowComparer(std::array<Side, 2> sides, Comparison& out) : sides_(std::move(sides)), out_(out) {
    match_retyped(sides_);
    for (size_t side = 0; side < sides_.size(); ++side) {
      for (const StageSums& run : sides_[side]) {
        for (const auto& [key, sums] : run.rows) calls_[key][side] += sums.calls / units_of(run);
      }
      for (auto& [key, calls] : calls_) calls[side] /= static_cast<double>(sides_[side].size());
    }
    // Bonferroni's allowance for the number of verdicts.
    chance_ = kChance / static_cast<double>(calls_.size() + 1);
  }

  void add_rows() {
    for (const auto& entry : calls_) {
      const Key& key = entry.first;
      ComparedRow& row =
          out_.rows.emplace_back(ComparedRow{key.first, key.second, entry.second, 1, {}});
      if (!out_.per_inference) row.weight = row.calls[row.is_added()];
      const bool is_on_one_side = row.is_added() || row.is_removed();
      judge(row, [&](const StageSums& run, const ComparedMetric& metric) {
        const auto found = run.rows.find(key);
        if (found != run.rows.end())
          return value_of(found->second, metric,
                          out_.per_inference ? units_of(run) : found->second.calls);
        return is_on_one_side || (out_.per_inference && !metric.derived) ? Quantity::exactly(0)
                                                                         : Quantity{};
      });
      row.limit = LimitChange::between({limits_of(0, key), limits_of(1, key)}, chance_);
    }
  }

  void add_whole(bool of_rows) {
    out_.whole.name = "TOTAL";
    out_.whole_is = !of_rows              ? out_.has_inferences ? "an inference" : "a run"
                    : out_.has_inferences ? "these ops in an inference"
                                          : "these ops, for as many calls as an old run has";
    const auto sum = [&](const StageSums& run, const ComparedMetric& metric) {
      return sum_of_rows(run, metric);
    };
    if (of_rows) return judge(out_.whole, sum);
    judge(out_.whole, [&](const StageSums& run, const ComparedMetric& metric) {
      return value_of(run.whole, metric, units_of(run));
    });
    if (out_.has_inferences || calls_.empty()) return;
    out_.all_ops = ComparedRow{"ALL OPS", "", {}, 1, {}};
    judge(*out_.all_ops, sum);
  }

  void add_phases() {
    const auto& phases = sides_[0].front().phases;
    if (phases.size() < 2) return;
    for (const auto& entry : phases) {
      const std::string& name = entry.first;
      judge(out_.phases.emplace_back(ComparedRow{name, "(phase)", {}, 1, {}}),
            [&](const StageSums& run, const ComparedMetric& metric) {
              const auto found = run.phases.find(name);
              return found == run.phases.end()
                         ? Quantity{}
                         : value_of(found->second.second, metric, found->second.first);
            });
    }
  }

 private:
  LimitChange::Runs limits_of(size_t side, const Key& key) const {
    LimitChange::Runs limits;
    for (const StageSums& run : sides_[side]) {
      const auto found = run.rows.find(key);
      limits.push_back(found == run.rows.end() ? nullptr : found->second.limit.get());
    }
    return limits;
  }

  void judge(ComparedRow& row, const auto& value_in) const {
    for (const ComparedMetric& metric : out_.metrics) {
      std::array<std::vector<double>, 2> values;
      bool counted = true;
      for (size_t side = 0; side < sides_.size(); ++side) {
        for (const StageSums& run : sides_[side]) {
          const Quantity value = value_in(run, metric);
          if (value.is_known()) values[side].push_back(value.value);
          counted = counted && (value.is_known() || value.is_absent());
        }
      }
      if (counted && values[0].empty() && values[1].empty())
        row.inapplicable.insert(row.changes.size());
      const bool paired = out_.paired && values[0].size() + values[1].size() == 2 * out_.runs[0];
      row.changes.push_back(
          counted && !values[0].empty() && !values[1].empty()
              ? std::optional(estimate_change(values[0], values[1], paired, chance_))
              : std::nullopt);
    }
  }

  // Without inferences a run may be longer, so each op counts for its calls in the old runs. An
  // added one is scaled as most of the others are.
  Quantity sum_of_rows(const StageSums& run, const ComparedMetric& metric) const {
    std::vector<double> lengths;
    for (const auto& [key, sums] : run.rows) {
      if (calls_.at(key)[0] > 0) lengths.push_back(sums.calls / calls_.at(key)[0]);
    }
    std::sort(lengths.begin(), lengths.end());
    Quantity sum = Quantity::exactly(0);
    RowSums weighted;
    for (const auto& [key, sums] : run.rows) {
      const double old_calls = calls_.at(key)[0];
      const double per = out_.has_inferences ? run.inferences
                         : old_calls > 0     ? sums.calls / old_calls
                         : lengths.empty()   ? 1
                                             : lengths[lengths.size() / 2];
      if (metric.derived) {
        weighted.add_inputs(sums.inputs->scaled(1 / per));
      } else {
        sum = sum + value_of(sums, metric, per);
      }
    }
    return metric.derived ? value_of(weighted, metric, 1) : sum;
  }

  std::array<Side, 2> sides_;
  Comparison& out_;
  std::map<Key, std::array<double, 2>> calls_;
  double chance_ = kChance;
};

}  // namespace

std::string ComparedMetric::verdict(const Change& change) const {
  if (!change.error) return "unknown";
  if (!change.is_beyond_noise()) return "within-noise";
  if (derived) return change.difference() > 0 ? "higher" : "lower";
  if (change.difference() > 0) return is_time ? "slower" : "more";
  return is_time ? "faster" : "fewer";
}

bool ComparedMetric::is_better(const Change& change) const {
  return (change.difference() > 0) == (derived && derived->better == Metric::Better::kHigher);
}

Result<Comparison> Comparison::of(Sides sides, const Options& options) {
  Comparison out;
  size_t staged = 0;
  for (size_t side = 0; side < sides.size(); ++side) {
    std::sort(sides[side].begin(), sides[side].end(),
              [](const Run& a, const Run& b) { return a.start_unix_ns < b.start_unix_ns; });
    out.runs[side] = sides[side].size();
    for (const Run& run : sides[side]) staged += run.staged.has_value();
  }
  if (const auto comparable = compare_conditions(sides, out); !comparable)
    return fail(comparable.error());
  const bool all_staged = staged == out.runs[0] + out.runs[1];
  if (staged > 0 && !all_staged)
    out.mismatches.emplace_back(
        "Only some runs have steady inferences, so all calls are compared.");
  std::array<Side, 2> stages;
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const Run& run : sides[side])
      stages[side].push_back(all_staged && run.staged ? *run.staged : run.all);
  }
  out.paired = ran_in_turn(sides);
  out.has_inferences = stages[0].front().inferences > 0;
  out.per_inference = options.per_inference;
  if (out.per_inference && !out.has_inferences)
    return fail("--per inference needs runs that mark two or more inferences");

  if (options.of_types) match_letter_case(stages);
  RowComparer comparer(std::move(stages), out);
  comparer.add_rows();
  comparer.add_whole(options.whole_of_rows);
  if (!options.whole_of_rows) comparer.add_phases();
  if (out.rows.empty() && options.whole_of_rows) return fail("no op passes --filter and --op");
  const auto is_common = [](const ComparedRow& row) {
    return !row.is_added() && !row.is_removed();
  };
  if (!out.rows.empty() && std::none_of(out.rows.begin(), out.rows.end(), is_common))
    out.mismatches.emplace_back("The two sides have no op in common.");
  return out;
}

Result<size_t> Comparison::find_metric(const std::string& name) const {
  const std::string given = os::lower_case(os::trim(name));
  const std::string wanted = given == "time" ? kWall : given == "cpu" ? "task-clock" : given;
  std::vector<std::string> names;
  names.reserve(metrics.size());
  for (const ComparedMetric& metric : metrics) names.push_back(metric.name);
  if (const auto found = find_event_name(names, wanted)) return *found;
  for (const auto& [event, why] : missing) {
    if (find_event_name({event}, wanted))
      return fail("{} cannot be compared, because {}", event, why);
  }
  if (const Metric* metric = client::find_metric(name)) {
    return fail("{} cannot be compared, because it needs {} in every run", metric->key,
                metric->events.empty()
                    ? std::string("ops that state their work, and for a rate their times,")
                    : fmt::format("counts of {}", metric->events));
  }
  return fail("{} was not counted; these runs have {}", name, fmt::join(names, ", "));
}

// A ratio weighs as the row's share of the first metric does, which is wall time unless simulated.
double Comparison::weight_of(const ComparedRow& row, size_t metric) const {
  if (!metrics[metric].derived) return row.weight;
  const double all = sum_of_ops().changes.front().value_or(Change{}).before;
  return all > 0 ? row.weight * row.changes.front().value_or(Change{}).before / all : 1;
}

void Comparison::rank_by(size_t metric) {
  lead = metric;
  const auto rank = [&](const ComparedRow& row) {
    const Change change = row.changes[lead].value_or(Change{});
    return std::pair(change.is_beyond_noise() || row.is_added() || row.is_removed(),
                     std::abs(change.difference()) * weight_of(row, lead));
  };
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const ComparedRow& a, const ComparedRow& b) { return rank(a) > rank(b); });
}

}  // namespace opstat::client
