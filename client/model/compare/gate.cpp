#include "client/model/compare/gate.h"

#include <charconv>
#include <cmath>

#include "os/text.h"

namespace opstat::client {
namespace {

bool take(std::string_view& text, std::string_view start) {
  const bool found = os::lower_case(text).starts_with(start);
  if (found) text = os::trim(text.substr(start.size()));
  return found;
}

std::string first_of(const std::vector<std::string>& names) {
  return names.size() > 1 ? fmt::format("{} and {} more", names.front(), names.size() - 1)
                          : names.front();
}

void apply(const Rule& rule, const Comparison& comparison, size_t metric, Gate& gate) {
  std::vector<const ComparedRow*> rows;
  for (const ComparedRow& row : comparison.rows) {
    if (!rule.only_whole && !row.is_added() && !row.is_removed()) rows.push_back(&row);
  }
  rows.push_back(rule.only_whole ? &comparison.whole : &comparison.sum_of_ops());
  std::erase_if(rows, [&](const ComparedRow* row) { return row->inapplicable.contains(metric); });
  if (rows.empty()) {
    gate.refusals.push_back(fmt::format("No row that {} applies to has a value of {}.", rule.text,
                                        comparison.metrics[metric].name));
  }
  std::vector<std::string> uncounted;
  std::vector<std::string> doubtful;
  size_t unclear = 0;
  for (const ComparedRow* row : rows) {
    const std::optional<Change>& change = row->changes[metric];
    if (!change) {
      uncounted.push_back(row->name);
      continue;
    }
    const double moved = rule.direction * change->difference();
    const double limit = rule.limit * (rule.is_share ? change->before : 1);
    if (moved > limit && (!comparison.knows_noise() || change->is_beyond_noise())) {
      gate.failures.push_back({&rule, row, metric, *change});
    } else if (moved > limit) {
      doubtful.push_back(row->name);
    } else {
      unclear += change->error > 2 * limit && moved + change->error.value_or(0) > limit;
    }
  }
  if (!uncounted.empty()) {
    gate.refusals.push_back(fmt::format("{} was not counted in full for {}.",
                                        comparison.metrics[metric].name, first_of(uncounted)));
  }
  if (!doubtful.empty()) {
    gate.inconclusive = true;
    gate.warnings.push_back(fmt::format("Past {}, but perhaps by chance: {}. More runs would tell.",
                                        rule.text, first_of(doubtful)));
  }
  if (unclear) {
    gate.warnings.push_back(fmt::format(
        "In {} of {} rows the noise could hide twice what {} allows; more runs narrow it.", unclear,
        rows.size(), rule.text));
  }
}

}  // namespace

Result<Rule> Rule::parse(const std::string& text) {
  Rule rule;
  std::string_view rest = os::trim(text);
  rule.text = rest;
  rule.only_whole = take(rest, "total ");
  const size_t sign = std::min(rest.find_first_of("<>"), rest.size());
  rule.metric = os::trim(rest.substr(0, sign));
  rest.remove_prefix(sign);
  rule.direction = take(rest, "<") ? -1 : take(rest, ">") ? 1 : 0;
  take(rest, "+");
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), rule.limit);
  rest = os::trim({end, rest.end()});
  rule.is_share = take(rest, "%");
  rule.limit *= rule.direction / (rule.is_share ? 100 : 1);
  if (rule.metric.empty() || rule.direction == 0 || error != std::errc() || !rest.empty() ||
      !std::isfinite(rule.limit) || rule.limit < 0) {
    return fail(
        "--fail-if: '{}' is not a rule such as 'instructions>+2%', 'page-faults>+10' or "
        "'total wall>+5%'{}",
        os::printable(text), rule.direction == 0 ? "; a shell needs the quotes" : "");
  }
  return rule;
}

Result<Gate> Gate::judge(const std::vector<Rule>& rules, const Comparison& comparison, bool force) {
  Gate gate;
  gate.has_rules = !rules.empty();
  gate.warnings = comparison.mismatches;
  gate.warnings.insert(gate.warnings.end(), comparison.warnings.begin(), comparison.warnings.end());
  if (!comparison.knows_noise()) {
    gate.warnings.push_back(
        fmt::format("With one run on a side the noise is unknown{}.",
                    gate.has_rules ? ", so --fail-if judges the measured values" : ""));
  }
  if (gate.has_rules && !force && !comparison.mismatches.empty())
    gate.refusals.emplace_back("The runs are not alike; --force judges them all the same.");
  for (const Rule& rule : rules) {
    const auto metric = comparison.find_metric(rule.metric);
    if (!metric) return fail(metric.error());
    apply(rule, comparison, *metric, gate);
  }
  return gate;
}

}  // namespace opstat::client
