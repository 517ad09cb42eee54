#include "client/top/op_fields.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "client/analysis/derived.h"
#include "client/formats/count_cell.h"
#include "client/formats/numbers.h"
#include "client/formats/quantity_text.h"
#include "client/formats/shapes.h"
#include "os/text.h"

namespace opstat::client::top {
namespace {

class OpFields {
 public:
  OpFields(const Listing& listing, size_t first, size_t count, const std::vector<Line>& closing,
           const Trends* trends)
      : listing_(listing),
        view_(listing.view),
        trends_(trends),
        seconds_(seconds_of(*listing.process)) {
    for (size_t index = first; index < std::min(first + count, view_.lines.size()); ++index)
      items_.push_back({&view_.lines[index], index});
    for (const Line& line : closing) items_.push_back({&line, std::nullopt});
  }

  std::vector<Field> make() {
    add_names();
    if (listing_.process->has_markers()) add_times();
    add_counts();
    if (const auto measure = listing_.measure()) add_shares(*measure);
    return std::move(fields_);
  }

 private:
  using Kind = Column::Kind;
  struct Item {
    const Line* line;
    std::optional<size_t> index;  // nothing for a closing line
  };
  using Cell = std::function<std::string(const Item&)>;

  Field& add(std::string heading, std::string sort_key, int spare, const Cell& cell,
             Kind kind = Kind::kNumber) {
    Field field{{std::move(heading), kind, {}}, spare};
    field.sort_key = std::move(sort_key);
    for (const Item& item : items_) field.column.cells.push_back(cell(item));
    return fields_.emplace_back(std::move(field));
  }

  // As wide as the best rows need, so that it changes little with scrolling.
  void add_text(std::string heading, std::string sort_key, int spare,
                const std::function<std::string(const Line&)>& text_of) {
    constexpr size_t kMeasured = 200;
    constexpr size_t kWidest = 48;
    size_t width = 0;
    for (size_t index = 0; index < std::min(view_.lines.size(), kMeasured); ++index)
      width = std::max(width, os::display_width(os::printable(text_of(view_.lines[index]))));
    Field& field = add(
        std::move(heading), std::move(sort_key), spare,
        [&](const Item& item) { return text_of(*item.line); }, Kind::kText);
    field.width = std::min(width, kWidest) + 1;
    field.shrinks = true;
    field.style = spare ? Style::kFaint : Style::kPlain;
    if (spare && width == 0 && field.column.is_empty()) fields_.pop_back();
  }

  void add_names() {
    const std::string& by = listing_.options.by;
    const char* heading = by == "type"     ? "OP"
                          : by == "thread" ? "THREAD"
                          : by == "phase"  ? "PHASE"
                                           : "LAYER";
    add_text(heading, "name", 0, [](const Line& line) {
      constexpr size_t kDeepestIndent = 8;
      if (line.tid && line.depth == 0) return fmt::format("{} {}", line.tid, line.name);
      return std::string(2 * std::min(line.depth, kDeepestIndent), ' ') + line.name;
    });
    if (by != "type") add_text("OP", "", 5, [](const Line& line) { return line.type; });
    add_text("INPUT", "", by == "shape" ? 1 : 8, [&](const Line& line) {
      return by == "shape" ? line.shape : compact_shape(line.shape);
    });
  }

  void add_times() {
    add("CALLS/s", "calls", 2, [&](const Item& item) {
      return item.index ? count_text(static_cast<double>(item.line->calls) / seconds_) : "";
    });
    add("WALL ms/s", "wall", 9, [&](const Item& item) {
      const uint64_t ns = view_.wall_ns(*item.line);
      return item.line->calls ? TimeUnit().text(static_cast<double>(ns) / seconds_) : "";
    });
    if (listing_.is_grouped() && !listing_.options.tree) return;
    for (const auto& [key, heading, spare, get] : {std::tuple("p50", "P50", 7, &v1::Times::p50),
                                                   std::tuple("p99", "P99", 6, &v1::Times::p99),
                                                   std::tuple("max", "MAX", 12, &v1::Times::max)}) {
      add(heading, key, spare, [get = get](const Item& item) {
        const v1::Row* row = item.line->row;
        return row && row->calls() ? duration_text(static_cast<double>((row->time_ns().*get)()))
                                   : "";
      }).width = 8;
    }
  }

  void add_count(size_t index, int spare) {
    const v1::Event& event = listing_.process->events(static_cast<int>(index));
    add(heading_of(event) + (counts_time(event) ? " ms/s" : "/s"), event.name(), spare,
        [&](const Item& item) -> std::string {
          const Quantity count = view_.count(*item.line, index);
          return count.is_absent() ? "n/a" : count_cell(event, count, seconds_, {});
        });
  }

  void add_ratio(const char* heading, const char* key, int spare, Quantity Derived::*figure) {
    add(heading, key, spare, [&, figure](const Item& item) {
      return ratio_text(derive(view_, *item.line).*figure);
    }).width = 5;
  }

  void add_parallelism() {
    add("PAR", "", 6, [&](const Item& item) {
      return item.index ? percent_cell(parallel_efficiency(view_, *item.line)) : "";
    }).width = 5;
  }

  // The default ranking comes last, beside its share.
  void add_counts() {
    const KnownEvents& known = view_.known;
    for (size_t index = 0; index < view_.all_ops.counts.size(); ++index) {
      const v1::Event& event = listing_.process->events(static_cast<int>(index));
      if (!event.available() || index == known.cpu_time || index == known.misses) continue;
      const bool is_input = event.name() == "cycles" || event.name() == "instructions" ||
                            event.name() == "cache-references";
      add_count(index, is_input ? 11 : !known.misses ? 4 : event.name() == "page-faults" ? 10 : 6);
    }
    if (known.cpu_time) add_count(*known.cpu_time, 1);
    if (view_.teams.size() > 1 && !view_.inclusive && listing_.options.by != "thread")
      add_parallelism();
    const auto instructions = known.find("instructions");
    if (instructions && known.find("cycles")) add_ratio("IPC", "ipc", 5, &Derived::ipc);
    if (instructions && known.misses) add_ratio("MPKI", "mpki", 4, &Derived::mpki);
    if (known.misses) add_count(*known.misses, 1);
  }

  void add_shares(size_t event) {
    constexpr size_t kBar = 10;
    const auto amount_in = [&](const Line& line) {
      return static_cast<double>(view_.amount(line.counts[event].value_or(Sum{})));
    };
    const Quantity total = view_.count(total_line(view_), event);
    add("SHARE", "", 0, [&](const Item& item) {
      return ratio_text(100 * share_of(view_.count(*item.line, event), total), 1, "%");
    }).width = 6;
    double largest = 1;
    for (const Line& line : view_.lines) largest = std::max(largest, amount_in(line));
    Field& bar = add(
        "", "", 7,
        [&](const Item& item) {
          std::string text;
          const long halves =
              item.index ? std::lround(2 * kBar * amount_in(*item.line) / largest) : 0;
          for (long left = halves; left > 0; left -= 2) text += left > 1 ? "━" : "╸";
          return text;
        },
        Kind::kText);
    bar.width = kBar;
    bar.style = Style::kAccent;
    if (!trends_) return;
    Field& trend = add(
        "TREND", "", 3,
        [&](const Item& item) {
          return item.index ? trends_->text(listing_, *item.index, event) : "";
        },
        Kind::kText);
    trend.width = Trend::kLength;
    trend.style = Style::kGraph;
  }

  const Listing& listing_;
  const View& view_;
  const Trends* trends_;
  double seconds_;
  std::vector<Item> items_;
  std::vector<Field> fields_;
};

}  // namespace

std::vector<Line> closing_lines(const Listing& listing) {
  const View& view = listing.view;
  std::vector<Line> lines;
  if (view.hidden_lines > 0 && !listing.options.tree) {
    Line& more = lines.emplace_back(view.hidden);
    more.name = fmt::format("({} more)", view.hidden_lines);
    more.calls = 0;
  }
  if (listing.options.by != "thread") {  // a thread's line has these in it
    lines.push_back(balance_line(view, "(between ops)", &v1::Balance::outside_ops));
    lines.push_back(balance_line(view, "(unattributed)", &v1::Balance::unattributed));
  }
  lines.push_back(total_line(view));
  return lines;
}

std::vector<Field> op_fields(const Listing& listing, size_t first, size_t count,
                             const std::vector<Line>& closing, const Trends* trends) {
  return OpFields(listing, first, count, closing, trends).make();
}

}  // namespace opstat::client::top
