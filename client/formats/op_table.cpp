#include "client/formats/op_table.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "client/analysis/derived.h"
#include "client/formats/count_cell.h"
#include "client/formats/numbers.h"
#include "client/formats/shapes.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;

class OpTable {
 public:
  OpTable(const View& view, const ViewOptions& options)
      : view_(view), options_(options), known_(view.known) {
    source_.process = &view.process;
    for (const Line& line : view.lines) {
      entries_.push_back({line});
      source_.rows.push_back({line.depth, line.op, line.calls});
    }
    choose_unit();
    for (const v1::Row& row : view.process.rows()) {
      if (row.stage() != view.summary.stage()) continue;
      if (row.breakdown() == v1::BREAKDOWN_THREAD && row.calls() > 0) callers_.insert(row.tid());
    }
    add_closing_entries();
  }

  Page print() {
    add_name_columns();
    add_time_columns();
    add_event_columns();
    return Page::table(std::move(columns_), std::move(source_));
  }

 private:
  struct Entry {
    Line line;
    bool has_calls = true;
    bool has_wall = true;
  };
  using Cell = std::function<Figure(const Entry&)>;

  void choose_unit() {
    uint64_t longest = 0;
    for (const Entry& entry : entries_) longest = std::max(longest, view_.wall_ns(entry.line));
    unit_ = TimeUnit::for_longest(static_cast<double>(longest) / view_.per());
  }

  Entry balance_entry(std::string name, BalancePart part) const {
    return {balance_line(view_, std::move(name), part), false, false};
  }

  void add_closing_entries() {
    if (view_.hidden_lines > 0) {
      Entry more{view_.hidden, !options_.tree, !options_.tree};
      more.line.name = fmt::format("({} more)", view_.hidden_lines);
      if (options_.tree) more.line.counts.assign(more.line.counts.size(), std::nullopt);
      entries_.push_back(more);
    }
    const uint64_t wall_ns = view_.summary.time_ns().total();
    if (options_.by != "thread") {  // a thread's line has these in it
      Entry between = balance_entry("(between ops)", &v1::Balance::outside_ops);
      // Wall times add up only on one thread, and only if no call is missing.
      const v1::Process& process = view_.process;
      between.has_wall =
          callers_.size() <= 1 && wall_ns >= view_.all_ops.self_ns &&
          (view_.summary.iterations() > 0 ||
           process.lost_calls() + process.incomplete_calls() + process.open_calls() == 0);
      between.line.self_ns = between.line.total_ns = wall_ns - view_.all_ops.self_ns;
      entries_.push_back(between);
      const Entry unknown = balance_entry("(unattributed)", &v1::Balance::unattributed);
      if (std::any_of(unknown.line.counts.begin(), unknown.line.counts.end(),
                      [](const auto& sum) { return sum && sum->self > 0; })) {
        entries_.push_back(unknown);
      }
    }
    Entry total = balance_entry("TOTAL", &v1::Balance::total);
    total.has_wall = true;
    total.line.self_ns = total.line.total_ns = wall_ns;
    for (size_t event = 0; event < total.line.counts.size(); ++event) {
      const Sum of_ops = view_.all_ops.counts[event].value_or(Sum{});
      if (auto& sum = total.line.counts[event]) {
        sum->workers = of_ops.workers;
        sum->waiting = of_ops.waiting;
        sum->waiting_error = of_ops.waiting_error;
        // Only the total over all calls is the counter's own reading.
        if (view_.summary.stage() == v1::STAGE_ALL) continue;
        sum->partial_calls = of_ops.partial_calls;
        // Estimated times only move counts from one op to another.
        if (of_ops.method != v1::METHOD_ESTIMATED)
          sum->method = std::max(sum->method, of_ops.method);
      }
    }
    entries_.push_back(total);
    // The intervals of many small lines add up to more than there can be.
    for (size_t event = 0; event < total.line.counts.size() && view_.hidden_lines > 0; ++event) {
      std::optional<Sum>& more = entries_[view_.lines.size()].line.counts[event];
      const Sum whole = total.line.counts[event].value_or(Sum{});
      if (more && more->error)
        more->error = std::min(*more->error, whole.self + whole.error.value_or(0));
    }
  }

  void add_column(std::string heading, Kind kind, const Cell& cell) {
    const std::string key = columns_.empty() ? "name" : heading.substr(0, heading.find(' '));
    if (os::lower_case(key) == view_.sorted_by) source_.sorted_by = columns_.size();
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

  static Figure percent(std::optional<double> share, bool estimated) {
    if (!share) return {};
    return {fmt::format("{}{:.0f}%", estimated ? "~" : "", 100 * *share), share};
  }

  void add_name_columns() {
    const std::map<std::string_view, const char*> headings{
        {"layer", "LAYER"}, {"op", "LAYER"},      {"shape", "LAYER"},
        {"type", "OP"},     {"thread", "THREAD"}, {"phase", "PHASE"}};
    add_text_column(headings.at(options_.by), [](const Entry& entry) {
      const Line& line = entry.line;
      constexpr size_t kDeepestIndent = 12;
      if (line.tid && line.depth == 0) return fmt::format("{} {}", line.tid, line.name);
      return std::string(2 * std::min(line.depth, kDeepestIndent), ' ') + line.name;
    });
    if (options_.by != "type") {
      add_text_column("OP", [](const Entry& entry) {
        const v1::Op* op = entry.line.op;
        return op && op->role() == v1::Op::ROLE_OPAQUE ? "(opaque)" : entry.line.type;
      });
    }
    add_text_column("INPUT", [&](const Entry& entry) {
      return options_.by == "shape" ? entry.line.shape : compact_shape(entry.line.shape);
    });
  }

  void add_time_columns() {
    add_column("CALLS", Kind::kNumber, [&](const Entry& entry) {
      const double calls = static_cast<double>(entry.line.calls) / view_.per();
      return entry.has_calls && view_.process.has_markers() ? Figure{count_text(calls), calls}
                                                            : Figure{};
    });
    add_column("WALL " + unit_.name, Kind::kNumber, [&](const Entry& entry) {
      const bool shown = view_.process.mode() != v1::MODE_SIMULATED && entry.has_wall &&
                         (entry.line.calls > 0 || !entry.has_calls);
      const double ns = static_cast<double>(view_.wall_ns(entry.line)) / view_.per();
      return shown ? Figure{unit_.text(ns), ns} : Figure{};
    });
    for (const auto& [key, heading, get] :
         {std::tuple("p50", "P50", &v1::Times::p50), std::tuple("p99", "P99", &v1::Times::p99),
          std::tuple("max", "MAX", &v1::Times::max)}) {
      if (view_.sorted_by != key) continue;
      add_column(heading, Kind::kNumber, [get = get](const Entry& entry) {
        const v1::Row* row = entry.line.row;
        if (!row || row->calls() == 0) return Figure{};
        const auto ns = static_cast<double>((row->time_ns().*get)());
        return Figure{duration_text(ns), ns};
      });
    }
    if (known_.cpu_time) add_cpu_columns(*known_.cpu_time);
  }

  void add_cpu_columns(size_t cpu) {
    add_count_column(cpu, Kind::kNumber);
    const Sum whole = entries_.back().line.counts[cpu].value_or(Sum{});
    add_column("CPU%", Kind::kNumber, [&](const Entry& entry) -> Figure {
      const std::optional<Sum>& sum = entry.line.counts[cpu];
      if (!sum || whole.self == 0) return {};
      const double share = 100 * amount(*sum) / static_cast<double>(whole.self);
      return {fixed_text(share, share >= 99.95 ? 0 : 1), share};
    });
    if (whole.workers > 0 && options_.by != "thread") {
      const Kind kind = whole.waiting > 0 ? Kind::kExtra : Kind::kNumber;
      add_share_column("WORKERS", kind, cpu, [&](const Sum& sum) -> std::optional<double> {
        // Only the op's own part is split into the caller's and the workers'.
        if (amount(sum) > 2 * static_cast<double>(sum.self)) return std::nullopt;
        return static_cast<double>(sum.workers) / static_cast<double>(sum.self);
      });
    }
    if (whole.waiting > 0) {
      add_share_column("WAIT", Kind::kNumber, cpu, [&](const Sum& sum) -> std::optional<double> {
        return static_cast<double>(sum.waiting + sum.nested_waiting) / amount(sum);
      });
    }
    if (options_.by == "thread" || view_.inclusive) return;
    add_column("PAR", Kind::kExtra, [&](const Entry& entry) {
      const auto share =
          view_.teams.efficiency(&entry == &entries_.back() ? view_.all_ops : entry.line);
      return percent(share, entry.line.is_waiting_estimated(cpu));
    });
  }

  void add_share_column(const char* heading, Kind kind, size_t cpu,
                        const std::function<std::optional<double>(const Sum&)>& share_of) {
    add_column(heading, kind, [&](const Entry& entry) {
      const std::optional<Sum>& sum = entry.line.counts[cpu];
      const bool of_ops = entry.has_calls || &entry == &entries_.back();
      const auto share = sum && of_ops && amount(*sum) > 0 ? share_of(*sum) : std::nullopt;
      const bool estimated =
          std::string_view(heading) == "WAIT" && entry.line.is_waiting_estimated(cpu);
      return percent(share, estimated);
    });
  }

  double amount(const Sum& sum) const { return static_cast<double>(view_.amount(sum)); }

  void add_count_column(size_t index, Kind kind) {
    const v1::Event& event = view_.process.events(static_cast<int>(index));
    const bool time = counts_time(event);
    if (event.name() == view_.sorted_by) source_.sorted_by = columns_.size();
    add_column(heading_of(event) + (time ? " " + unit_.name : ""), kind,
               [&](const Entry& entry) -> Figure {
                 const std::optional<Sum>& sum = entry.line.counts[index];
                 if (!sum) return {entry.has_calls && entry.line.calls > 0 ? "n/a" : ""};
                 const uint64_t count = view_.amount(*sum);
                 return {count_cell(event, *sum, count, view_.per(), unit_), amount(*sum)};
               });
  }

  void add_derived_column(const char* heading, std::optional<double> Derived::*figure,
                          Kind kind = Kind::kNumber) {
    const bool is_share = std::string_view(heading).ends_with('%');
    add_column(heading, kind, [&](const Entry& entry) {
      const std::optional<double> value = derive(view_, entry.line).*figure;
      return Figure{value ? fixed_text(*value * (is_share ? 100 : 1), 1) : "", value};
    });
  }

  void add_event_columns() {
    add_derived_column("IPC", &Derived::ipc);
    if (known_.misses) add_count_column(*known_.misses, Kind::kNumber);
    add_derived_column("MPKI", &Derived::mpki);
    add_derived_column("MISS%", &Derived::miss_rate,
                       known_.cpu_time ? Kind::kExtra : Kind::kNumber);
    add_derived_column("BR-MISS%", &Derived::branch_miss_rate);
    add_derived_column("RETIRE%", &Derived::retiring);
    add_derived_column("BADSPEC%", &Derived::bad_speculation);
    add_derived_column("FRONT%", &Derived::frontend_bound);
    add_derived_column("BACK%", &Derived::backend_bound);
    // The derived columns stand for the counts that they come from, if there is no room for both.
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
          is_input && view_.sorted_by != event.name();
      add_count_column(index, spare ? Kind::kExtra : Kind::kNumber);
    }
    if (view_.process.mode() == v1::MODE_SIMULATED) return;
    add_column("GFLOP/s", Kind::kExtra, [](const Entry& entry) {
      const Line& line = entry.line;
      if (!line.work || line.work->flops == 0 || line.total_ns == 0) return Figure{};
      const double rate =
          static_cast<double>(line.work->flops) / static_cast<double>(line.total_ns);
      return Figure{fixed_text(rate, 1), rate};
    });
  }

  const View& view_;
  const ViewOptions& options_;
  const KnownEvents& known_;
  TimeUnit unit_;
  std::set<uint32_t> callers_;
  std::vector<Entry> entries_;
  std::vector<Column> columns_;
  TableSource source_;
};

}  // namespace

Page op_table(const View& view, const ViewOptions& options) {
  return OpTable(view, options).print();
}

}  // namespace opstat::client
