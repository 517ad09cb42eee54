#include "client/render/table/op_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <utility>

#include "client/model/numbers.h"
#include "client/model/quantity_text.h"
#include "client/model/thread_shares.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/legends.h"
#include "client/render/table/shapes.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;

bool is_zero(const std::string& cell) { return cell.find_first_not_of("0.%") == std::string::npos; }

class OpTable {
 public:
  OpTable(const View& view, const Query& query) : view_(view), query_(query), known_(view.known) {
    source_.process = &view.process;
    source_.stage = view.summary.stage();
    for (const ReportRow& row : view.rows) {
      entries_.push_back({row});
      source_.rows.push_back({row.depth, row.op, row.calls});
    }
    choose_unit();
    for (const v1::Row& row : view.process.rows()) {
      if (row.stage() != view.summary.stage()) continue;
      if (row.breakdown() == v1::BREAKDOWN_THREAD && row.calls() > 0) callers_.insert(row.tid());
    }
    add_closing_entries();
    for (Entry& entry : entries_) entry.inputs = MetricInputs::of(view, entry.row);
  }

  Page print() {
    add_name_columns();
    add_time_columns();
    add_metric_columns();
    add_further_counts();
    rank_columns();
    const Page legends = mark_legends(columns_) + lower_bound_legend_;
    return Page::table(std::move(columns_), std::move(source_)) + legends;
  }

 private:
  struct Entry {
    ReportRow row;
    bool has_calls = true;
    bool has_wall = true;
    MetricInputs inputs{};
  };
  using Cell = std::function<Figure(const Entry&)>;

  // Says which columns give way if the table is too wide.
  void rank_columns() {
    // Intervals make cells wide. These columns make way for them, the last one first.
    int spare = 0;
    for (const std::string_view heading : {"CALLS", "WAIT", "INPUT", "WORKERS", "CPU%"}) {
      const auto column = std::ranges::find(columns_, heading, &Column::heading);
      const bool is_asked_for =
          (heading == "INPUT" && query_.by == kByShape) ||
          (heading == "CALLS" && view_.order.key.kind == SortKey::Kind::kCalls);
      if (column != columns_.end() && !is_asked_for) column->spare = ++spare;
    }
    const std::array<std::string, 4> worthier{"PAR", "CPU " + unit_.name, "GFLOP/s", "GB/s"};
    for (size_t index = 0; index < columns_.size(); ++index) {
      Column& column = columns_[index];
      const auto* found = std::ranges::find(worthier, column.heading);
      column.worth = found == worthier.end() ? 0 : 1 + static_cast<int>(found - worthier.begin());
      if (column.kind == Kind::kText || (query_.sort && source_.sorted_by == index)) continue;
      // CPU% says nearly the same as CPU, and stated work says more.
      const bool gives_way = column.heading == worthier[1] && view_.all_ops.work.wall_ns > 0;
      const bool says_little = std::ranges::all_of(column.cells, is_zero) ||
                               (column.heading == "FAULTS" && has_few_faults());
      if (gives_way || says_little) column.kind = Kind::kExtra;
      if (says_little) column.worth = -1;
    }
  }

  // At a microsecond each, they take under 0.2% of the time.
  bool has_few_faults() const {
    const ReportRow& total = entries_.back().row;
    const std::optional<Sum> faults = view_.sum(total, known_.find("page-faults"));
    return faults && faults->self < total.total_ns / 500'000;
  }

  void choose_unit() {
    uint64_t longest = 0;
    for (const Entry& entry : entries_) longest = std::max(longest, view_.wall_ns(entry.row));
    unit_ = TimeUnit::for_longest(static_cast<double>(longest) / view_.inferences());
  }

  Entry balance_entry(std::string name, BalancePart part) const {
    return {balance_row(view_, std::move(name), part), false, false};
  }

  void add_closing_entries() {
    if (!query_.filter.empty() && view_.rows.size() > 1) {
      entries_.push_back({view_.matching});
      entries_.back().row.name = "SUBTOTAL";
    }
    const size_t place_of_more = entries_.size();
    if (view_.hidden_rows > 0) {
      Entry more{view_.hidden, !query_.tree, !query_.tree};
      more.row.name = fmt::format("({} more)", view_.hidden_rows);
      if (query_.tree) more.row.counts.assign(more.row.counts.size(), std::nullopt);
      entries_.push_back(more);
    }
    const uint64_t wall_ns = view_.summary.time_ns().total();
    if (!view_.by.has_remainders) {
      Entry between = balance_entry("(between ops)", &v1::Balance::outside_ops);
      // Wall times add up only on one thread, and only if no call is missing.
      const v1::Process& process = view_.process;
      between.has_wall =
          callers_.size() <= 1 && wall_ns >= view_.all_ops.self_ns &&
          (view_.summary.iterations() > 0 ||
           process.lost_calls() + process.incomplete_calls() + process.open_calls() == 0);
      between.row.self_ns = between.row.total_ns = wall_ns - view_.all_ops.self_ns;
      entries_.push_back(between);
      const Entry unknown = balance_entry("(unattributed)", &v1::Balance::unattributed);
      if (std::any_of(unknown.row.counts.begin(), unknown.row.counts.end(),
                      [](const auto& sum) { return sum && sum->self > 0; })) {
        entries_.push_back(unknown);
      }
    }
    Entry total{total_row(view_), false, true};
    total.row.self_ns = total.row.total_ns = wall_ns;
    entries_.push_back(total);
    // The intervals of many small rows add up to more than there can be.
    for (size_t event = 0; event < total.row.counts.size() && view_.hidden_rows > 0; ++event) {
      std::optional<Sum>& more = entries_[place_of_more].row.counts[event];
      const Sum whole = total.row.counts[event].value_or(Sum{});
      if (more && more->error)
        more->error = std::min(*more->error, whole.self + whole.error.value_or(0));
    }
  }

  // Call it just before the column that the key sorts by is added.
  void mark_if_sorted_by(const SortKey& key) {
    if (key == view_.order.key) source_.sorted_by = columns_.size();
  }

  void add_column(std::string heading, Kind kind, const Cell& cell) {
    Column& column = columns_.emplace_back(Column{std::move(heading), kind, {}});
    auto& values = source_.values.emplace_back();
    for (const Entry& entry : entries_) {
      Figure figure = cell(entry);
      column.cells.push_back(std::move(figure.text));
      values.push_back(figure.value);
    }
  }

  void add_text_column(const char* heading, const std::function<std::string(const Entry&)>& text) {
    add_column(heading, Kind::kText, [&](const Entry& entry) { return Figure{text(entry)}; });
  }

  static Figure percent(const Quantity& share) { return {percent_cell(share), share.rank()}; }

  void add_name_columns() {
    mark_if_sorted_by(SortKey::of(SortKey::Kind::kName));
    add_text_column(view_.by.heading, [](const Entry& entry) {
      const ReportRow& row = entry.row;
      constexpr size_t kDeepestIndent = 12;
      if (row.tid && row.depth == 0) return fmt::format("{} {}", row.tid, row.name);
      return std::string(2 * std::min(row.depth, kDeepestIndent), ' ') + row.name;
    });
    if (query_.by != kByType) {
      add_text_column("OP", [](const Entry& entry) {
        const v1::Op* op = entry.row.op;
        return op && op->role() == v1::Op::ROLE_OPAQUE ? "(opaque)" : entry.row.type;
      });
    }
    add_text_column("INPUT", [&](const Entry& entry) {
      return query_.by == kByShape ? entry.row.shape : compact_shape(entry.row.shape);
    });
  }

  void add_time_columns() {
    mark_if_sorted_by(SortKey::of(SortKey::Kind::kCalls));
    add_column("CALLS", Kind::kNumber, [&](const Entry& entry) {
      const double calls = static_cast<double>(entry.row.calls) / view_.inferences();
      return entry.has_calls && view_.process.has_markers() ? Figure{count_text(calls), calls}
                                                            : Figure{};
    });
    mark_if_sorted_by(SortKey::of(SortKey::Kind::kWall));
    add_column("WALL " + unit_.name, Kind::kNumber, [&](const Entry& entry) {
      const bool shown = has_times(view_.process) && entry.has_wall &&
                         (entry.row.calls > 0 || entry.row.total_ns > 0 || !entry.has_calls);
      const double ns = static_cast<double>(view_.wall_ns(entry.row)) / view_.inferences();
      const std::string text = unit_.text(ns);
      const bool is_estimate = entry.has_calls && entry.row.estimated_calls > 0 && text[0] != '<';
      return shown ? Figure{(is_estimate ? "~" : "") + text, ns} : Figure{};
    });
    if (const CallTime* time = view_.order.key.time) {
      mark_if_sorted_by(SortKey::of(*time));
      add_column(time->heading, Kind::kNumber, [time](const Entry& entry) {
        const v1::Row* source = entry.row.source;
        if (!source || source->calls() == 0) return Figure{};
        const auto ns = static_cast<double>((source->time_ns().*time->get)());
        return Figure{duration_text(ns), ns};
      });
    }
    if (known_.cpu_time) add_cpu_columns(*known_.cpu_time);
  }

  void add_cpu_columns(size_t cpu) {
    add_count_column(cpu, Kind::kNumber);
    const ReportRow& total = entries_.back().row;
    const Sum whole = total.counts[cpu].value_or(Sum{});
    add_column("CPU%", Kind::kNumber, [&](const Entry& entry) -> Figure {
      if (whole.self == 0) return {};
      const Quantity share = 100 * (&entry.row == &total ? Quantity::exactly(1)
                                                         : share_of(view_.count(entry.row, cpu),
                                                                    view_.count(total, cpu)));
      return {ratio_text(share, share.value >= 99.95 ? 0 : 1), share.rank()};
    });
    if (whole.workers > 0 && query_.by != kByThread)
      add_share_column("WORKERS", whole.waiting > 0 ? Kind::kExtra : Kind::kNumber, workers_share);
    if (whole.waiting > 0) add_share_column("WAIT", Kind::kNumber, waiting_share);
    if (query_.by == kByThread || view_.inclusive) return;
    add_column("PAR", Kind::kExtra, [&](const Entry& entry) {
      return percent(parallel_efficiency(view_, &entry.row == &total ? view_.all_ops : entry.row));
    });
  }

  void add_share_column(const char* heading, Kind kind,
                        Quantity (*share)(const View&, const ReportRow&)) {
    add_column(heading, kind, [&](const Entry& entry) {
      const bool of_ops = entry.has_calls || &entry == &entries_.back();
      return of_ops ? percent(share(view_, entry.row)) : Figure{};
    });
  }

  void add_count_column(size_t index, Kind kind) {
    const v1::Event& event = view_.process.events(static_cast<int>(index));
    const bool time = counts_time(event);
    mark_if_sorted_by(SortKey::of(event));
    add_column(heading_of(event) + (time ? " " + unit_.name : ""), kind,
               [&](const Entry& entry) -> Figure {
                 const Quantity count = view_.count(entry.row, index);
                 if (count.is_absent())
                   return {entry.has_calls && entry.row.calls > 0 ? "n/a" : ""};
                 return {count_cell(event, count, view_.inferences(), unit_), count.value};
               });
  }

  void add_metric_column(const Metric& metric) {
    const bool may_go =
        metric.priority == Metric::Priority::kLow && view_.order.key.metric != &metric;
    mark_if_sorted_by(SortKey::of(metric));
    add_column(metric.heading, may_go ? Kind::kExtra : Kind::kNumber, [&](const Entry& entry) {
      const Quantity value = metric.compute(entry.inputs);
      if (value.is_lower_bound() && lower_bound_legend_.empty()) {
        lower_bound_legend_ = Page::legend(
            metric.heading,
            "> before a rate is a lower bound: some of the row's calls state no FLOPs or bytes.");
      }
      return Figure{metric.text_of(value), value.rank()};
    });
  }

  // The count of misses stands before the first metric that is about misses.
  void add_metric_columns() {
    bool lacks_misses = known_.misses.has_value();
    for (const Metric& metric : all_metrics()) {
      if (metric.events.ends_with("-misses") && std::exchange(lacks_misses, false))
        add_count_column(*known_.misses, Kind::kNumber);
      add_metric_column(metric);
    }
  }

  void add_further_counts() {
    // The metrics stand for the counts that they come from, if there is no room for both.
    const bool has_ipc = known_.find("instructions") && known_.find("cycles");
    const bool summed_up = has_ipc && (known_.misses || view_.process.has_top_down());
    const std::set<std::string> inputs{"cycles", "instructions", "cache-references", "branches",
                                       "page-faults"};
    for (const v1::Balance& balance : view_.summary.balances()) {
      const size_t index = balance.event();
      const v1::Event& event = view_.process.events(static_cast<int>(index));
      if (index == known_.cpu_time || index == known_.misses) continue;
      const bool is_input = inputs.contains(event.name()) || event.name().starts_with("td-");
      const bool spare =
          (summed_up || (event.name() == "cache-references" && known_.find("cache-misses"))) &&
          is_input && view_.order.event != index;
      add_count_column(index, spare ? Kind::kExtra : Kind::kNumber);
    }
  }

  const View& view_;
  const Query& query_;
  const KnownEvents& known_;
  TimeUnit unit_;
  std::set<uint32_t> callers_;
  std::vector<Entry> entries_;
  std::vector<Column> columns_;
  TableSource source_;
  Page lower_bound_legend_;
};

}  // namespace

Page op_table(const View& view, const Query& query) { return OpTable(view, query).print(); }

}  // namespace opstat::client
