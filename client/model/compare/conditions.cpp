#include "client/model/compare/conditions.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/model/known_events.h"

namespace opstat::client {
namespace {

using Runs = std::vector<const Run*>;

// Those that the runs have, in their order.
std::vector<std::string> distinct(const Runs& runs, std::string Run::*field) {
  std::vector<std::string> values;
  for (const Run* run : runs) {
    if (std::count(values.begin(), values.end(), run->*field) == 0) values.push_back(run->*field);
  }
  return values;
}

// Why an event cannot be compared.
struct Obstacle {
  std::string reason;
  bool sides_differ = false;
};

std::optional<Obstacle> obstacle_to(const Comparison::Sides& sides, const v1::Event& event) {
  std::array<std::optional<std::string>, 2> lacks;
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const Run& run : sides[side]) {
      const auto own = std::ranges::find(run.events, event.name(), &v1::Event::name);
      if (own == run.events.end()) {
        lacks[side] = "it was not asked for";
      } else if (!own->available()) {
        lacks[side] = own->reason();
      } else if (event.available() && own->meaning() != event.meaning()) {
        return Obstacle{
            fmt::format("it is {} in one run and {} in another", event.meaning(), own->meaning()),
            true};
      }
    }
  }
  if (!lacks[0] && !lacks[1]) return std::nullopt;
  if (lacks[0] && lacks[1]) return Obstacle{*lacks[0]};
  return Obstacle{fmt::format("the {} side lacks it: {}", lacks[0] ? "old" : "new",
                              lacks[0] ? *lacks[0] : *lacks[1]),
                  true};
}

bool is_estimated(const Runs& runs, const std::string& metric) {
  return std::ranges::any_of(runs, [&](const Run* run) {
    return (run->staged ? *run->staged : run->all).estimated.contains(metric);
  });
}

void compare_events(const Comparison::Sides& sides, const Runs& runs, Comparison& out) {
  if (!runs.front()->has_times) {
    out.missing[kWall] = "a simulation has no times";
  } else {
    out.metrics.push_back({kWall, {}, true, is_estimated(runs, kWall)});
  }
  std::set<std::string> seen;
  for (const Run* run : runs) {
    for (const v1::Event& event : run->events) {
      if (!seen.insert(event.name()).second) continue;
      if (const auto obstacle = obstacle_to(sides, event)) {
        if (obstacle->sides_differ)
          out.warnings.push_back(
              fmt::format("{} is left out, because {}.", event.name(), obstacle->reason));
        out.missing[event.name()] = obstacle->reason;
        continue;
      }
      out.metrics.push_back(
          {event.name(), event, counts_time(event), is_estimated(runs, event.name())});
    }
  }
}

// Whether the run has the metric from events that mean the same in every run.
bool can_derive(const Metric& metric, const Run& run, const Run& first,
                const Comparison& comparison) {
  return std::ranges::any_of(run.all.possible_inputs, [&](MetricInputs inputs) {
    std::erase_if(inputs.counts, [&](const auto& count) {
      return std::ranges::none_of(comparison.metrics, [&](const ComparedMetric& each) {
        return each.event.generic_name() == count.first;
      });
    });
    const std::vector<MetricInputs>& of_first = first.all.possible_inputs;
    if (of_first.empty() || inputs.misses_event != of_first.front().misses_event)
      inputs.counts.erase(inputs.misses_event);
    return !metric.compute(inputs).is_absent();
  });
}

void add_derived_metrics(const Runs& runs, Comparison& out) {
  for (const Metric& metric : all_metrics()) {
    const bool names_event =
        std::ranges::count(out.metrics, std::string(metric.key), &ComparedMetric::name) > 0;
    if (!names_event && std::ranges::all_of(runs, [&](const Run* run) {
          return can_derive(metric, *run, *runs.front(), out);
        }))
      out.metrics.push_back({metric.key, {}, false, is_estimated(runs, metric.key), &metric});
  }
}

}  // namespace

Result<> compare_conditions(const Comparison::Sides& sides, Comparison& out) {
  Runs runs;
  uint64_t lost_calls = 0;
  std::set<std::string> unstaged;
  for (const std::vector<Run>& side : sides) {
    for (const Run& run : side) {
      runs.push_back(&run);
      lost_calls += run.lost_calls;
      unstaged.insert(run.unstaged.begin(), run.unstaged.end());
    }
  }
  const std::vector<std::string> modes = distinct(runs, &Run::mode);
  const bool simulated = !std::ranges::all_of(runs, &Run::has_times);
  if (simulated && modes.size() > 1)
    return fail("simulated counts cannot be compared with measured ones");
  out.mode = fmt::format("{}", fmt::join(modes, " and "));
  for (const auto& [what, field] :
       {std::pair("modes", &Run::mode), std::pair("scopes", &Run::scope),
        std::pair("CPUs", &Run::cpu), std::pair("commands' endings", &Run::ending)}) {
    const std::vector<std::string> values = distinct(runs, field);
    if (values.size() < 2) continue;
    // A simulation's counts follow from its caches, which its events state.
    (simulated && field == &Run::cpu ? out.warnings : out.mismatches)
        .push_back(fmt::format("The {} differ: {}.", what, fmt::join(values, " against ")));
  }
  if (std::any_of(runs.begin(), runs.end(), std::mem_fn(&Run::cut_off)))
    out.mismatches.emplace_back("A capture is cut off.");
  if (std::ranges::any_of(runs, &Run::lacks_stand_in))
    out.mismatches.emplace_back("A capture lacks the ops of some inferences (--overhead).");
  if (std::ranges::any_of(runs, &Run::has_budget) && !std::ranges::all_of(runs, &Run::has_budget))
    out.mismatches.emplace_back("Only some of the runs had their ops marked in every inference.");
  if (lost_calls)
    out.warnings.push_back(fmt::format("Lost calls, which are in no mean: {}.", lost_calls));
  if (!unstaged.empty()) {
    out.warnings.push_back(
        fmt::format("A process without such inferences is left out: {}. --stage all compares it.",
                    fmt::join(unstaged, ", ")));
  }
  compare_events(sides, runs, out);
  if (out.metrics.empty())
    return fail("the two sides have no counter in common. {}", fmt::join(out.warnings, " "));
  add_derived_metrics(runs, out);
  return {};
}

}  // namespace opstat::client
