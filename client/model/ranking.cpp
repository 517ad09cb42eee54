#include "client/model/ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "client/model/derived.h"
#include "os/text.h"

namespace opstat::client {
namespace {

constexpr std::array<std::string_view, 9> kColumns{"name", "calls", "wall", "cpu", "p50",
                                                   "p99",  "max",   "ipc",  "mpki"};

bool is_column(std::string_view key) {
  return std::count(kColumns.begin(), kColumns.end(), key) > 0;
}

}  // namespace

Result<> check_sort(const ViewOptions& options, const std::vector<std::string>& event_names) {
  const std::string key = os::lower_case(options.sort);
  if (key.empty() || is_column(key)) return {};
  for (const std::string& name : event_names) {
    if (os::lower_case(name) == key) return {};
  }
  return fail("cannot sort by '{}': choose from {}, or a counted event ({})",
              os::printable(options.sort), fmt::join(kColumns, ", "),
              os::printable(fmt::format("{}", fmt::join(event_names, ", "))));
}

Ranking::Ranking(const View& view, std::string_view key) : view_(view), key_(os::lower_case(key)) {
  const KnownEvents& known = view.known;
  for (size_t index = 0; const v1::Event& event : view.process.events()) {
    if (event.available() && os::lower_case(event.name()) == key_) event_ = index;
    ++index;
  }
  if (key_ == "cpu") event_ = known.cpu_time;
  const bool instructions = known.find("instructions").has_value();
  const bool missing = key_ == "cpu" ||
                       (key_ == "ipc" && !(instructions && known.find("cycles"))) ||
                       (key_ == "mpki" && !(instructions && known.misses));
  if (!event_ && (missing || !is_column(key_))) {
    event_ = known.misses ? known.misses : known.cpu_time;
    if (!event_ && view.of_code && !known.by_name.empty()) event_ = known.by_name.begin()->second;
    key_ = "wall";
  }
  if (event_) key_ = view.process.events(static_cast<int>(*event_)).name();
}

double Ranking::value(const ReportRow& row) const {
  if (event_) {
    const std::optional<Sum>& sum = row.counts[*event_];
    return sum ? static_cast<double>(view_.amount(*sum)) : -1;
  }
  if (key_ == "ipc") return derive(view_, row).ipc.rank().value_or(-1);
  if (key_ == "mpki") return derive(view_, row).mpki.rank().value_or(-1);
  if (key_ == "calls") return static_cast<double>(row.calls);
  if (key_ == "name") return 0;
  if (key_ == "wall" || !row.source) return static_cast<double>(view_.wall_ns(row));
  const v1::Times& times = row.source->time_ns();
  return static_cast<double>(key_ == "p50"   ? times.p50()
                             : key_ == "p99" ? times.p99()
                                             : times.max());
}

bool Ranking::operator()(const ReportRow& a, const ReportRow& b) const {
  const double first = value(a);
  const double second = value(b);
  return first != second ? first > second : std::tie(a.name, a.tid) < std::tie(b.name, b.tid);
}

}  // namespace opstat::client
