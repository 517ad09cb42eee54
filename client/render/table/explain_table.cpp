#include "client/render/table/explain_table.h"

#include <fmt/format.h>

#include "client/model/explain/explanation.h"
#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"
#include "client/model/numbers.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/explain_notes.h"
#include "client/render/table/headings.h"
#include "client/render/table/notes.h"
#include "client/render/table/report_table.h"

namespace opstat::client {
namespace {

constexpr size_t kExplainedRows = 20;  // of all phases, without --limit

class LimitTable {
 public:
  LimitTable(const ExplainedPhase& phase, const Query& query)
      : phase_(phase), view_(*phase.process, phase.summary().stage(), query) {
    source_.process = phase.process.get();
    source_.stage = phase.summary().stage();
    unit_ = TimeUnit::for_longest(phase.wall_ns / view_.inferences());
    using enum Column::Kind;
    columns_ = {{view_.by.heading ? view_.by.heading : "LAYER", kText, {}},
                {"OP", kText, {}},
                {"WALL " + unit_.name, kNumber, {}},
                {"GAIN " + unit_.name, kNumber, {}},
                {"LIMIT", kNumber, {}},
                {"BOUND", kNumber, {}},
                {"KERNEL", kNumber, {}}};
    for (const char* key : {"gflops", "gbps", "traffic"}) {
      if (const Metric* metric = find_metric(key)) {
        metrics_.push_back(metric);
        columns_.push_back({metric->heading, metrics_.size() < 3 ? kExtra : kNumber, {}});
      }
    }
    source_.values.resize(columns_.size());
    source_.sorted_by = kGainColumn;
  }

  Page print() {
    for (const ReportRow& row : view_.rows) add_row(row);
    if (view_.hidden_rows > 0)
      add_line({{fmt::format("({} more)", view_.hidden_rows)},
                {},
                time(static_cast<double>(view_.hidden.self_ns))});
    const double between_ns = phase_.wall_ns - static_cast<double>(view_.all_ops.self_ns);
    if (between_ns > 0) add_line({{"(between ops)"}, {}, time(between_ns)});
    const double floor_ns = phase_.work.floor.ns;
    std::vector<Figure> total{{"TOTAL"}, {}, time(phase_.wall_ns)};
    if (floor_ns > 0) {
      total.push_back(time(std::max(phase_.limited_ns - floor_ns, 0.0)));
      total.push_back(share({.floor_ns = floor_ns, .wall_ns = phase_.limited_ns}));
    }
    add_line(std::move(total));
    return Page::table(std::move(columns_), std::move(source_));
  }

 private:
  static constexpr size_t kGainColumn = 3;

  Figure time(double ns) const { return {unit_.text(ns / view_.inferences()), ns}; }

  static Figure share(const Limit& limit) {
    return {fixed_text(100 * limit.share(), 0) + (limit.is_over() ? "%!" : "%"), limit.share()};
  }

  static Figure kernel(const ReportRow& row) {
    const std::optional<Isa> isa = isa_of(row.multiplies);
    if (isa) return {isa->is_typical() || row.work.flops > 0 ? isa->text() : ""};
    return {2 * unread_ns(row.multiplies) > sampled_ns(row.multiplies) ? "unread" : ""};
  }

  void add_row(const ReportRow& row) {
    source_.rows.push_back({0, row.op, row.calls});
    const std::optional<Limit> limit = limit_of(row);
    std::vector<Figure> cells{{row.name},
                              {row.type == row.name ? "" : row.type},
                              time(limit ? limit->wall_ns : static_cast<double>(row.self_ns)),
                              limit ? time(most_gain_ns(row)) : Figure{"?"},
                              limit ? share(*limit) : Figure{},
                              {limit ? limit->bound_text() : ""},
                              kernel(row)};
    const MetricInputs inputs = MetricInputs::of(view_, row);
    for (const Metric* metric : metrics_) {
      const Quantity figure = metric->compute(inputs);
      cells.push_back(figure.is_known() && figure.value > 0
                          ? Figure{metric->text_of(figure), figure.value}
                          : Figure{});
    }
    add_line(std::move(cells));
  }

  void add_line(std::vector<Figure> cells) {
    cells.resize(columns_.size());
    for (size_t index = 0; index < cells.size(); ++index) {
      columns_[index].cells.push_back(std::move(cells[index].text));
      source_.values[index].push_back(cells[index].value);
    }
  }

  const ExplainedPhase& phase_;
  View view_;
  TimeUnit unit_;
  std::vector<const Metric*> metrics_;
  std::vector<Column> columns_;
  TableSource source_;
};

Page explained_process(const v1::Process& process, const v1::Report& report, Query query) {
  query = with_only_inference(process, query);
  const Explanation explanation(process, report.roofs(), query);
  const ExplainedPhase& first = explanation.phases.front();
  const bool has_phases = first.process.get() != &process;
  const View whole(process, query.stage.value_or(v1::STAGE_STEADY), {.limit = 1});
  Page page =
      process_title(process, fmt::format("{} {}", process.command(), process.pid()),
                    whole.summary.stage(), has_phases ? "" : window_of(process, first.summary()));
  if (!query.by) query.by = kByBlock;
  query.limit =
      query.limit.value_or(std::max<size_t>(kExplainedRows / explanation.phases.size(), 4));
  const auto all_ns =
      static_cast<uint64_t>(explanation.phases.size() > 1 ? explanation.wall_ns() : 0);
  for (const ExplainedPhase& phase : explanation.phases) {
    page.keep(phase.process);
    if (has_phases) page += Page::gap() + phase_heading(process, phase.summary(), all_ns);
    page += LimitTable(phase, query).print() + ceiling_of(phase);
    if (explanation.is_cold(phase))
      page +=
          Page::note("A first inference also loads and sets up, so only its kernels get advice.");
  }
  return page + Page::gap() + limit_legends() +
         Page::footnote(query.by == kByOp ? "A row with a limit includes the ops nested in it."
                                          : "") +
         doubts_about_limits(whole, report) + notes_under_limits(whole, query) +
         advice_of(explanation);
}

}  // namespace

Page explanation_of(const v1::Report& report, const Query& query) {
  Page page;
  for (const v1::Process& process : report.processes()) {
    if (!process.has_markers() || process.calls() == 0) continue;
    if (!page.empty()) page += Page::gap();
    page += explained_process(process, report, query);
  }
  // It says why there are no ops.
  return page.empty() ? table_of(report, {.format = query.format, .explains = true}) : page;
}

}  // namespace opstat::client
