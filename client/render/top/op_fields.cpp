#include "client/render/top/op_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "client/model/numbers.h"
#include "client/model/quantity_text.h"
#include "client/model/thread_shares.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/shapes.h"
#include "os/text.h"

namespace opstat::client::top {
namespace {

class OpFields {
 public:
  OpFields(const Listing& listing, size_t first, size_t count,
           const std::vector<ReportRow>& closing, const Trends* trends)
      : listing_(listing),
        view_(listing.view),
        trends_(trends),
        seconds_(seconds_of(*listing.process)) {
    for (size_t index = first; index < std::min(first + count, view_.rows.size()); ++index)
      items_.push_back({&view_.rows[index], index});
    for (const ReportRow& row : closing) items_.push_back({&row, std::nullopt});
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
    const ReportRow* row;
    std::optional<size_t> index;  // nothing for a closing row
  };
  using Cell = std::function<std::string(const Item&)>;

  Field& add(std::string heading, std::optional<SortKey> sort_key, int spare, const Cell& cell,
             Kind kind = Kind::kNumber) {
    Field field{{std::move(heading), kind, {}}, spare};
    field.sort_key = std::move(sort_key);
    for (const Item& item : items_) field.column.cells.push_back(cell(item));
    return fields_.emplace_back(std::move(field));
  }

  // As wide as the best rows need, so that it changes little with scrolling.
  void add_text(std::string heading, std::optional<SortKey> sort_key, int spare,
                const std::function<std::string(const ReportRow&)>& text_of) {
    constexpr size_t kMeasured = 200;
    constexpr size_t kWidest = 48;
    size_t width = 0;
    for (size_t index = 0; index < std::min(view_.rows.size(), kMeasured); ++index)
      width = std::max(width, os::display_width(os::printable(text_of(view_.rows[index]))));
    Field& field = add(
        std::move(heading), std::move(sort_key), spare,
        [&](const Item& item) { return text_of(*item.row); }, Kind::kText);
    field.width = std::min(width, kWidest) + 1;
    field.shrinks = true;
    field.style = spare ? Style::kFaint : Style::kPlain;
    if (spare && width == 0 && field.column.is_empty()) fields_.pop_back();
  }

  void add_names() {
    const Breakdown* by = &view_.by;
    add_text(by->heading, SortKey::of(SortKey::Kind::kName), 0, [](const ReportRow& row) {
      constexpr size_t kDeepestIndent = 8;
      if (row.tid && row.depth == 0) return fmt::format("{} {}", row.tid, row.name);
      return std::string(2 * std::min(row.depth, kDeepestIndent), ' ') + row.name;
    });
    if (by != kByType) add_text("OP", {}, 5, [](const ReportRow& row) { return row.type; });
    add_text("INPUT", {}, by == kByShape ? 1 : 8, [&](const ReportRow& row) {
      return by == kByShape ? row.shape : compact_shape(row.shape);
    });
  }

  void add_times() {
    add("CALLS/s", SortKey::of(SortKey::Kind::kCalls), 2, [&](const Item& item) {
      return item.index ? count_text(static_cast<double>(item.row->calls) / seconds_) : "";
    });
    add("WALL ms/s", SortKey::of(SortKey::Kind::kWall), 9, [&](const Item& item) {
      const uint64_t ns = view_.wall_ns(*item.row);
      return item.row->calls ? TimeUnit().text(static_cast<double>(ns) / seconds_) : "";
    });
    if (view_.by.has_groups() && !listing_.query.tree) return;
    for (const CallTime& time : kCallTimes) {
      const int spare = time.get == &v1::Times::p99 ? 6 : time.get == &v1::Times::p50 ? 7 : 12;
      add(time.heading, SortKey::of(time), spare, [&](const Item& item) {
        const v1::Row* source = item.row->source;
        return source && source->calls()
                   ? duration_text(static_cast<double>((source->time_ns().*time.get)()))
                   : "";
      }).width = 8;
    }
  }

  void add_count(size_t index, int spare) {
    const v1::Event& event = listing_.process->events(static_cast<int>(index));
    add(heading_of(event) + (counts_time(event) ? " ms/s" : "/s"), SortKey::of(event), spare,
        [&](const Item& item) -> std::string {
          const Quantity count = view_.count(*item.row, index);
          return count.is_absent() ? "n/a" : count_cell(event, count, seconds_, {});
        });
  }

  void add_metrics() {
    const MetricInputs possible = MetricInputs::possible_in(view_);
    for (const Metric& metric : all_metrics()) {
      if (metric.compute(possible).is_absent()) continue;
      const int spare = metric.priority == Metric::Priority::kHigh ? 4 : 9;
      add(metric.heading, SortKey::of(metric), spare, [&](const Item& item) {
        return metric.text_of(metric.compute(MetricInputs::of(view_, *item.row)));
      }).width = 5;
    }
  }

  void add_parallelism() {
    add("PAR", {}, 6, [&](const Item& item) {
      return item.index ? percent_cell(parallel_efficiency(view_, *item.row)) : "";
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
    if (view_.teams.size() > 1 && !view_.inclusive && listing_.query.by != kByThread)
      add_parallelism();
    add_metrics();
    if (known.misses) add_count(*known.misses, 1);
  }

  void add_shares(size_t event) {
    constexpr size_t kBar = 10;
    const auto amount_in = [&](const ReportRow& row) {
      return static_cast<double>(view_.amount(row.counts[event].value_or(Sum{})));
    };
    const Quantity total = view_.count(total_row(view_), event);
    add("SHARE", {}, 0, [&](const Item& item) {
      return ratio_text(100 * share_of(view_.count(*item.row, event), total), 1, "%");
    }).width = 6;
    double largest = 1;
    for (const ReportRow& row : view_.rows) largest = std::max(largest, amount_in(row));
    Field& bar = add(
        "", {}, 7,
        [&](const Item& item) {
          std::string text;
          const long halves =
              item.index ? std::lround(2 * kBar * amount_in(*item.row) / largest) : 0;
          for (long left = halves; left > 0; left -= 2) text += left > 1 ? "━" : "╸";
          return text;
        },
        Kind::kText);
    bar.width = kBar;
    bar.style = Style::kAccent;
    if (!trends_) return;
    Field& trend = add(
        "TREND", {}, 3,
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

std::vector<ReportRow> closing_rows(const Listing& listing) {
  const View& view = listing.view;
  std::vector<ReportRow> rows;
  if (view.hidden_rows > 0 && !listing.query.tree) {
    ReportRow& more = rows.emplace_back(view.hidden);
    more.name = fmt::format("({} more)", view.hidden_rows);
    more.calls = 0;
  }
  if (!view.by.has_remainders) {
    rows.push_back(balance_row(view, "(between ops)", &v1::Balance::outside_ops));
    rows.push_back(balance_row(view, "(unattributed)", &v1::Balance::unattributed));
  }
  rows.push_back(total_row(view));
  return rows;
}

std::vector<Field> op_fields(const Listing& listing, size_t first, size_t count,
                             const std::vector<ReportRow>& closing, const Trends* trends) {
  return OpFields(listing, first, count, closing, trends).make();
}

}  // namespace opstat::client::top
