#include "client/model/ranking.h"

#include <fmt/format.h>

#include <numeric>

#include "client/model/explain/limit.h"
#include "os/text.h"

namespace opstat::client {
namespace {

std::optional<size_t> available_event(const v1::Process& process, std::string_view name) {
  std::vector<std::string> names;
  for (const v1::Event& event : process.events())
    names.push_back(event.available() ? event.name() : "");
  return find_event_name(names, name);
}

RowOrder order_by_event(const View& view, size_t event, bool is_as_asked) {
  return {SortKey::of(view.process.events(static_cast<int>(event))), event, is_as_asked};
}

std::optional<RowOrder> order_as_asked(const View& view, const SortKey& key) {
  using Kind = SortKey::Kind;
  const KnownEvents& known = view.known;
  const auto event =
      key.kind == Kind::kCpu ? known.cpu_time : available_event(view.process, key.name);
  if (event) return order_by_event(view, *event, true);
  if (key.kind == Kind::kCpu || key.kind == Kind::kEvent) return std::nullopt;
  if (key.metric && key.metric->compute(MetricInputs::possible_in(view)).is_absent())
    return std::nullopt;
  return RowOrder{key, std::nullopt, true};
}

// A row without the figure comes last.
double rank_of(const View& view, const ReportRow& row) {
  const SortKey& key = view.order.key;
  switch (key.kind) {
    case SortKey::Kind::kName:
      return 0;
    case SortKey::Kind::kCalls:
      return static_cast<double>(row.calls);
    case SortKey::Kind::kWall:
      return static_cast<double>(view.wall_ns(row));
    case SortKey::Kind::kCallTime:
      return static_cast<double>(row.source ? (row.source->time_ns().*key.time->get)()
                                            : view.wall_ns(row));
    case SortKey::Kind::kMetric:
      return key.metric->compute(MetricInputs::of(view, row)).rank().value_or(-1);
    case SortKey::Kind::kGain:
      return most_gain_ns(row);
    case SortKey::Kind::kCpu:
    case SortKey::Kind::kEvent:
      break;
  }
  const std::optional<Sum>& sum = row.counts[*view.order.event];
  return sum ? static_cast<double>(view.amount(*sum)) : -1;
}

}  // namespace

RowOrder choose_order(const View& view, const std::optional<SortKey>& wanted) {
  if (const auto order = wanted ? order_as_asked(view, *wanted) : std::nullopt) return *order;
  const KnownEvents& known = view.known;
  if (known.misses) return order_by_event(view, *known.misses, !wanted);
  if (known.cpu_time) return order_by_event(view, *known.cpu_time, false);
  if (view.by.is_of_code() && !known.by_name.empty())
    return order_by_event(view, known.by_name.begin()->second, false);
  return {SortKey::of(SortKey::Kind::kWall), std::nullopt, false};
}

std::vector<size_t> rank(const View& view, const std::vector<const ReportRow*>& rows) {
  std::vector<double> figures;
  figures.reserve(rows.size());
  for (const ReportRow* row : rows) figures.push_back(rank_of(view, *row));
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) {
    if (figures[a] != figures[b]) return figures[a] > figures[b];
    return std::tie(rows[a]->name, rows[a]->tid) < std::tie(rows[b]->name, rows[b]->tid);
  });
  return order;
}

std::vector<size_t> rank(const View& view, const std::vector<ReportRow>& rows) {
  std::vector<const ReportRow*> pointers;
  pointers.reserve(rows.size());
  for (const ReportRow& row : rows) pointers.push_back(&row);
  return rank(view, pointers);
}

Result<> check_sort(const Query& query, const std::vector<std::string>& event_names) {
  if (!query.sort || query.sort->kind != SortKey::Kind::kEvent ||
      find_event_name(event_names, query.sort->name))
    return {};
  return fail("cannot sort by '{}': choose from {}, or a counted event ({})",
              os::printable(query.sort->name), sort_key_names(),
              os::printable(fmt::format("{}", fmt::join(event_names, ", "))));
}

Result<> check_sort(const Query& query, const v1::Report& report) {
  const std::vector<std::string> events = event_names(report);
  return events.empty() ? Result<>() : check_sort(query, events);
}

}  // namespace opstat::client
