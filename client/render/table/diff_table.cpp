#include "client/render/table/diff_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "client/model/numbers.h"
#include "client/render/table/count_cell.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;

constexpr size_t kMostFailures = 10;

std::string amount_text(const ComparedMetric& metric, double amount) {
  if (const Metric* derived = metric.derived)
    return derived->text_of(Quantity::exactly(amount), 2) +
           (derived->unit == Metric::Unit::kShare ? "%" : "");
  if (!metric.is_time) return count_text(amount);
  for (const auto& [unit, ns] : {std::pair("s", 1e9), std::pair("ms", 1e6), std::pair("us", 1e3)}) {
    if (amount >= ns)
      return fmt::format("{:.{}f} {}", amount / ns, amount < 99.95 * ns ? 2 : 1, unit);
  }
  return duration_text(amount);
}

std::string percent_text(double share) {
  const double percent = 100 * std::abs(share);
  return percent == 0 ? "0%"
                      : fixed_text(percent, percent < 0.995   ? 2
                                            : percent < 99.95 ? 1
                                                              : 0) +
                            "%";
}

// From nothing, it is the amount.
std::string difference_text(const ComparedMetric& metric, const Change& change) {
  const double difference = change.difference();
  std::string size = change.before == 0 && difference > 0 ? amount_text(metric, difference)
                                                          : percent_text(change.share(difference));
  if (size.starts_with('<')) return size;
  return (difference > 0 ? "+" : difference < 0 ? "-" : "") + size;
}

std::string heading_for(const ComparedMetric& metric) {
  if (metric.derived) return metric.derived->heading;
  return metric.name == kWall ? "WALL" : heading_of(metric.event);
}

std::string verdict_of(const Comparison& comparison, const ComparedRow& row) {
  if (row.is_added() || row.is_removed()) return row.is_added() ? "added" : "removed";
  const std::optional<Change>& change = row.changes[comparison.lead];
  if (!change) return row.inapplicable.contains(comparison.lead) ? "" : "not counted";
  const std::string verdict = comparison.metrics[comparison.lead].verdict(*change);
  return verdict == "within-noise"  ? "within noise"
         : verdict != "unknown"     ? verdict
         : comparison.knows_noise() ? "too rare"
                                    : "";
}

class DiffTable {
 public:
  DiffTable(const Comparison& comparison, size_t limit) : comparison_(comparison) {
    for (const ComparedRow& row : comparison.rows) {
      if (limit == 0 || rows_.size() < limit) rows_.push_back(&row);
    }
    source_.rows.resize(rows_.size());
    hidden_ = comparison.rows.size() - rows_.size();
    if (hidden_) rows_.push_back(nullptr);
    if (comparison.all_ops) rows_.push_back(&*comparison.all_ops);
    for (const ComparedRow& phase : comparison.phases) rows_.push_back(&phase);
    rows_.push_back(&comparison.whole);
  }

  Page print(const Query& query) {
    add(query.breakdown().heading, Kind::kText,
        [](const ComparedRow& row) { return Figure{row.name}; });
    if (hidden_)
      columns_[0].cells[comparison_.rows.size() - hidden_] = fmt::format("({} more)", hidden_);
    add("OP", Kind::kText, [](const ComparedRow& row) { return Figure{row.type}; });
    add("CALLS", Kind::kNumber, [](const ComparedRow& row) -> Figure {
      const std::string before = count_text(row.calls[0]);
      const std::string after = count_text(row.calls[1]);
      if (before != after) return {before + " to " + after, row.calls[1]};
      return {row.calls[0] > 0 ? before : "", row.calls[1]};
    });
    add_lead_columns();
    for (size_t index = 0; index < comparison_.metrics.size(); ++index) {
      if (index != comparison_.lead) add_further_column(index);
    }
    return Page::table(std::move(columns_), std::move(source_));
  }

 private:
  void add(std::string heading, Kind kind, const auto& cell) {
    Column& column = columns_.emplace_back(Column{std::move(heading), kind, {}});
    auto& values = source_.values.emplace_back();
    for (const ComparedRow* row : rows_) {
      Figure figure = row ? cell(*row) : Figure{};
      column.cells.push_back(std::move(figure.text));
      values.push_back(figure.value);
    }
  }

  // For the rows that both sides have.
  void add_of_change(std::string heading, Kind kind, size_t metric, const auto& cell) {
    add(std::move(heading), kind, [&](const ComparedRow& row) {
      const std::optional<Change>& change = row.changes[metric];
      if (row.is_added() || row.is_removed() || row.inapplicable.contains(metric)) return Figure{};
      return change ? cell(*change) : Figure{"n/a"};
    });
  }

  void add_lead_columns() {
    const size_t lead = comparison_.lead;
    const ComparedMetric& metric = comparison_.metrics[lead];
    for (const bool old : {true, false}) {
      add(old ? "OLD " + heading_for(metric) : "NEW", Kind::kNumber,
          [&](const ComparedRow& row) -> Figure {
            const std::optional<Change>& change = row.changes[lead];
            if (!change || (old ? row.is_added() : row.is_removed())) return {};
            const double amount = old ? change->before : change->after;
            return {(metric.estimated ? "~" : "") + amount_text(metric, amount), amount};
          });
    }
    add_of_change("CHANGE", Kind::kNumber, lead, [&](const Change& change) {
      return Figure{difference_text(metric, change), change.share(change.difference())};
    });
    add_of_change("NOISE", Kind::kNumber, lead, [&](const Change& change) -> Figure {
      if (!change.error) return {};
      const double share = change.share(*change.error);
      return {"±" + (change.before > 0 ? percent_text(share) : amount_text(metric, *change.error)),
              share};
    });
    add("VERDICT", Kind::kText,
        [&](const ComparedRow& row) { return Figure{verdict_of(comparison_, row)}; });
  }

  void add_further_column(size_t index) {
    const ComparedMetric& metric = comparison_.metrics[index];
    add_of_change(heading_for(metric), Kind::kExtra, index, [&](const Change& change) -> Figure {
      if (change.error && !change.is_beyond_noise()) return {"=", 0};
      return {(metric.estimated ? "~" : "") + difference_text(metric, change),
              change.share(change.difference())};
    });
  }

  const Comparison& comparison_;
  std::vector<const ComparedRow*> rows_;  // a null one stands for those past the limit
  size_t hidden_ = 0;
  std::vector<Column> columns_;
  TableSource source_;
};

// It has its own limit, since such a row may be far down among the others.
Page limit_changes(const Comparison& comparison, const Query& query) {
  std::vector<Column> columns{{query.breakdown().heading, Kind::kText, {}},
                              {"OP", Kind::kText, {}},
                              {"KERNEL", Kind::kNumber, {}},
                              {"BOUND", Kind::kNumber, {}}};
  const auto add_line = [&](const std::array<std::string, 4>& cells) {
    for (size_t index = 0; index < cells.size(); ++index)
      columns[index].cells.push_back(cells[index]);
  };
  const auto text_of = [](const std::optional<LimitChange::OldAndNew>& names) {
    return names ? fmt::format("{}", fmt::join(*names, " -> ")) : "";
  };
  const size_t limit = query.limit.value_or(kRowsInTable);
  size_t changed = 0;
  for (const ComparedRow& row : comparison.rows) {
    if (!row.limit.kernel && !row.limit.bound) continue;
    if (++changed <= limit || limit == 0)
      add_line({row.name, row.type, text_of(row.limit.kernel), text_of(row.limit.bound)});
  }
  if (changed == 0) return {};
  if (limit > 0 && changed > limit) add_line({fmt::format("({} more)", changed - limit)});
  return Page::gap() + Page::title("Kernels and bounds that changed") +
         Page::table(std::move(columns));
}

Page legend(const Comparison& comparison) {
  std::map<std::string, size_t> verdicts;
  for (const ComparedRow& row : comparison.rows) ++verdicts[verdict_of(comparison, row)];
  verdicts.erase("");
  std::vector<std::string> counts;
  counts.reserve(verdicts.size());
  for (const auto& [verdict, count] : verdicts)
    counts.push_back(fmt::format("{} {}", count, verdict));
  std::string text = fmt::format("TOTAL is {}.", comparison.whole_is);
  if (!counts.empty())
    text = fmt::format("Of {}: {}. {}", plural(comparison.rows.size(), "row"),
                       fmt::join(counts, ", "), text);
  if (!comparison.phases.empty())
    text +=
        " A phase's row is one of its inferences. The other rows mix the phases, unless you choose "
        "one with --phase.";
  if (comparison.all_ops) text += " ALL OPS is for as many calls as an old run has.";
  if (!comparison.has_inferences) text += " Without steady inferences, warm-up is not left out.";
  Page page = Page::note(text);
  if (comparison.knows_noise())
    page += Page::note(
        "NOISE is a 95% interval for all rows at once. In the further columns, = is within noise.");
  if (std::any_of(comparison.metrics.begin(), comparison.metrics.end(),
                  std::mem_fn(&ComparedMetric::estimated)))
    page += Page::note("~ is from sampled or scaled counts.");
  std::vector<std::string> missing;
  for (const auto& [event, why] : comparison.missing) {
    if (event != kWall) missing.push_back(event);
  }
  if (!missing.empty())
    page += Page::note(fmt::format("Unavailable: {}.", fmt::join(missing, ", ")));
  return page;
}

}  // namespace

std::vector<std::string> verdict_lines(const Comparison& comparison, const Gate& gate) {
  std::vector<std::string> lines;
  lines.reserve(gate.warnings.size());
  for (const std::string& warning : gate.warnings) lines.push_back("Warning: " + warning);
  for (size_t count = 0; const Failure& failure : gate.failures) {
    if (count++ == kMostFailures) {
      lines.push_back(
          fmt::format("And {} more; --format json has all.", gate.failures.size() - kMostFailures));
      break;
    }
    const ComparedMetric& metric = comparison.metrics[failure.metric];
    lines.push_back(fmt::format("FAILED {}: {}, {} ({} to {}).", failure.rule->text,
                                failure.row->name, difference_text(metric, failure.change),
                                amount_text(metric, failure.change.before),
                                amount_text(metric, failure.change.after)));
  }
  for (const std::string& refusal : gate.refusals) lines.push_back("Not judged: " + refusal);
  if (gate.has_rules && gate.exit_code() == 0)
    lines.emplace_back(gate.inconclusive ? "Inconclusive: nothing fails --fail-if beyond noise."
                                         : "Passed --fail-if.");
  return lines;
}

Page diff_table(const Comparison& comparison, const std::array<std::string, 2>& sides,
                const Query& query) {
  const auto [old_runs, new_runs] = comparison.runs;
  Page page = Page::note("Old: " + sides[0]) + Page::note("New: " + sides[1]);
  page += Page::title(
      fmt::format("{}   {}   per {}",
                  old_runs == new_runs
                      ? plural(old_runs, "run") + (comparison.paired ? " each, in turn" : " each")
                      : fmt::format("{} against {}", plural(old_runs, "run"), new_runs),
                  comparison.mode,
                  comparison.per_inference  ? "inference"
                  : comparison.rows.empty() ? "run"
                                            : "call") +
      (query.phase ? "   phase " + *query.phase : ""));
  return page + DiffTable(comparison, query.limit.value_or(kRowsInTable)).print(query) +
         legend(comparison) + limit_changes(comparison, query);
}

}  // namespace opstat::client
