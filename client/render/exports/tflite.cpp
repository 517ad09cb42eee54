// What TFLite's benchmark tool prints with --enable_op_profiling, and a further column for each
// event.
#include <cmath>
#include <numeric>

#include "client/render/data/csv_cells.h"
#include "client/render/exports/exports.h"
#include "client/render/exports/nodes.h"
#include "os/text.h"

namespace opstat::client {
namespace {

// Of one op or one type, over all runs.
struct NodeSum {
  void add(const NodeSum& other) {
    if (nodes == 0) *this = {.type = other.type, .name = other.name, .first_ns = other.first_ns};
    nodes += other.nodes;
    calls += other.calls;
    ns += other.ns;
    counts.resize(other.counts.size());
    for (size_t event = 0; event < counts.size(); ++event) {
      counts[event].self += other.counts[event].self;
      counts[event].quality = weaker(counts[event].quality, other.counts[event].quality);
    }
  }

  std::string_view type;
  std::string_view name;
  double first_ns = 0;
  size_t nodes = 0;
  double calls = 0;
  double ns = 0;
  std::vector<TracedCount> counts{};
};

struct TfliteColumn {
  const char* heading;
  const char* csv_heading;
  size_t width;
};
using TfliteColumns = std::vector<TfliteColumn>;

class TfliteBlock {
 public:
  TfliteBlock(const Trace& trace, uint32_t page_bytes, bool csv)
      : trace_(trace), page_bytes_(page_bytes), csv_(csv) {}

  void add_run(const std::vector<size_t>& calls) {
    double& run_us = runs_us_.emplace_back();
    for (const TracedCall& node : nodes_among(trace_, calls)) {
      const auto ns = static_cast<double>(node.self_ns);
      const NodeSum call{trace_.tag_of(node), trace_.op_of(node).name, ns, 1, 1, ns, node.counts};
      const size_t place = places_.try_emplace(node.site.op, ops_.size()).first->second;
      (place == ops_.size() ? ops_.emplace_back() : ops_[place]).add(call);
      all_.add(call);
      run_us += ns / 1e3;
    }
  }

  std::string text(std::string_view title) const {
    if (ops_.empty()) return "";
    std::vector<NodeSum> top = by_time(ops_);
    top.resize(std::min<size_t>(top.size(), 10));
    return fmt::format(
        "{}\n{}{}Number of nodes executed: {}\n{}{}\nMemory (bytes): count=0\n{} nodes "
        "observed\n\n",
        title, of_ops("Run Order", ops_), of_ops("Top by Computation Time", top), ops_.size(),
        of_types(), timings(), ops_.size());
  }

 private:
  static std::vector<NodeSum> by_time(std::vector<NodeSum> sums) {
    std::stable_sort(sums.begin(), sums.end(),
                     [](const NodeSum& a, const NodeSum& b) { return a.ns > b.ns; });
    return sums;
  }
  static std::string decimal(double value) { return fmt::format("{:.3f}", value); }
  std::string percent(double ns) const { return decimal(100 * ns / std::max(all_.ns, 1.0)) + "%"; }
  double runs() const { return static_cast<double>(runs_us_.size()); }
  std::string per_run(double calls) const { return fmt::format("{:.0f}", calls / runs()); }
  // TensorFlow quotes no cell, and writes a name's commas as tabs.
  std::string label(std::string_view text) const {
    std::string cell = os::printable(text);
    if (!csv_) return cell;
    std::ranges::replace(cell, ',', '\t');
    // A spreadsheet would run such a cell as a formula, or take it for a quoted one.
    return os::trim(cell).find_first_of("=+-@\"") == 0 ? "'" + cell : cell;
  }

  static std::string mean(const TracedCount& count, double factor) {
    return count.quality == CallQuality::kMissing
               ? "n/a"
               : decimal(static_cast<double>(count.self) * factor);
  }
  std::string memory(const NodeSum& sum, double per) const {
    const auto faults = trace_.find_event("page-faults");
    return faults && page_bytes_ ? mean(sum.counts[*faults], page_bytes_ / 1e3 / per) : "n/a";
  }

  // The further cells are the events'.
  std::string line(const TfliteColumns& columns, const Cells& cells) const {
    std::string text;
    for (size_t index = 0; index < cells.size(); ++index) {
      const std::string& cell = cells[index];
      if (csv_) text += (index == 0 ? "" : ", ") + cell;
      if (!csv_)
        text += fmt::format("\t{:>{}}", cell, index < columns.size() ? columns[index].width : 12);
    }
    return text + "\n";
  }

  std::string heading(std::string_view title, const TfliteColumns& columns) const {
    Cells cells;
    for (const TfliteColumn& column : columns)
      cells.emplace_back(csv_ ? column.csv_heading : column.heading);
    for (size_t event = 0; event < trace_.events.size(); ++event) {
      const CallQuality quality = missing_as_partial(all_.counts[event].quality);
      const std::string name =
          label(trace_.events[event].name() +
                (quality == CallQuality::kExact ? "" : fmt::format(" ({})", word_of(quality))));
      cells.push_back(csv_ ? name : "[" + name + "]");
    }
    return fmt::format("{0:=<30} {1} {0:=<30}\n", "", title) + line(columns, cells);
  }

  std::string row(const TfliteColumns& columns, Cells cells, const NodeSum& sum, double per) const {
    for (const TracedCount& count : sum.counts) cells.push_back(mean(count, 1 / per));
    return line(columns, cells);
  }

  // Means are for one call.
  std::string of_ops(std::string_view title, const std::vector<NodeSum>& ops) const {
    const TfliteColumns columns{{"[node type]", "node type", 40},
                                {"[first]", "first", 9},
                                {"[avg ms]", "avg_ms", 9},
                                {"[%]", "%", 8},
                                {"[cdf%]", "cdf%", 8},
                                {"[mem KB]", "mem KB", 10},
                                {"[times called]", "times called", 9},
                                {"[Name]", "name", 1}};
    std::string text = heading(title, columns);
    for (double so_far = 0; const NodeSum& op : ops) {
      text += row(columns,
                  {label(op.type), decimal(op.first_ns / 1e6), decimal(op.ns / op.calls / 1e6),
                   percent(op.ns), percent(so_far += op.ns), memory(op, op.calls),
                   per_run(op.calls), label(op.name)},
                  op, op.calls);
    }
    return text + "\n";
  }

  // Means are for one run.
  std::string of_types() const {
    std::map<std::string_view, NodeSum> by_name;
    for (NodeSum op : ops_) {
      op.nodes = 1;
      by_name[op.type].add(op);
    }
    std::vector<NodeSum> types;
    types.reserve(by_name.size());
    for (const auto& [name, sum] : by_name) types.push_back(sum);
    const TfliteColumns columns{{"[Node type]", "node type", 40},
                                {"[count]", "count", 9},
                                {"[avg ms]", "avg_ms", 10},
                                {"[avg %]", "avg %", 11},
                                {"[cdf %]", "cdf %", 11},
                                {"[mem KB]", "mem KB", 10},
                                {"[times called]", "times called", 10}};
    std::string text = heading("Summary by node type", columns);
    for (double so_far = 0; const NodeSum& type : by_time(types)) {
      text += row(
          columns,
          {label(type.type), std::to_string(type.nodes), decimal(type.ns / runs() / 1e6),
           percent(type.ns), percent(so_far += type.ns), memory(type, runs()), per_run(type.calls)},
          type, runs());
    }
    return text + "\n";
  }

  std::string timings() const {
    const auto [least, most] = std::minmax_element(runs_us_.begin(), runs_us_.end());
    const double average = all_.ns / 1e3 / runs();
    const double squares = std::accumulate(
        runs_us_.begin(), runs_us_.end(), 0.0,
        [&](double sum, double us) { return sum + (us - average) * (us - average); });
    return fmt::format(
        "Timings (microseconds): count={} first={:.0f} curr={:.0f} min={:.0f} max={:.0f} "
        "avg={:.1f} std={:.0f}",
        runs_us_.size(), runs_us_.front(), runs_us_.back(), *least, *most, average,
        std::sqrt(squares / runs()));
  }

  const Trace& trace_;
  uint32_t page_bytes_;
  bool csv_;
  std::vector<NodeSum> ops_;  // in the order of their first calls
  std::map<profile::OpId, size_t> places_;
  NodeSum all_;
  std::vector<double> runs_us_;
};

}  // namespace

Exported tflite_of(const Trace& trace, uint32_t page_bytes, bool csv) {
  Exported out;
  TfliteBlock load(trace, page_bytes, csv);
  TfliteBlock regular(trace, page_bytes, csv);
  load.add_run(trace.load);
  const bool only_first = std::all_of(trace.inferences.begin(), trace.inferences.end(),
                                      std::mem_fn(&TracedInference::first));
  for (const TracedInference& inference : trace.inferences) {
    if (!inference.first || only_first) regular.add_run(inference.calls);
  }
  if (only_first)
    out.notes.emplace_back("The regular run is the first inference, since there is no later one.");
  if (!trace.marks_inferences)
    out.notes.emplace_back("The program has no whole inference, so all its calls are one run.");
  out.bytes = load.text("Profiling Info for Benchmark Initialization:") +
              regular.text("Operator-wise Profiling Info for Regular Benchmark Runs:");
  return out;
}

}  // namespace opstat::client
