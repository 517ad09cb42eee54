#include "client/render/top/trend.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace opstat::client::top {
namespace {

// Whatever changes the meaning of a row's counts.
std::string subject_of(const Listing& listing) {
  const Query& query = listing.query;
  std::string subject =
      fmt::format("{} {} {} {}", query.by->name, query.tree, query.phase.value_or(""),
                  query.by->has_groups() ? query.filter : "");
  for (const v1::Event& event : listing.process->events()) subject += '\n' + event.name();
  return subject;
}

}  // namespace

Trend::Trend() { rates_.fill(NAN); }

void Trend::add(std::optional<double> rate) {
  std::shift_left(rates_.begin(), rates_.end(), 1);
  rates_.back() = static_cast<float>(rate.value_or(NAN));
}

std::string Trend::text() const {
  constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  float sum = 0;
  float count = 0;
  for (const float rate : rates_) {
    if (std::isnan(rate)) continue;
    sum += rate;
    ++count;
  }
  std::string text;
  for (const float rate : rates_) {
    text += std::isnan(rate) ? " "
            : rate == 0      ? "·"
                             : kBars[static_cast<size_t>(
                              std::clamp(std::lround(4 * rate * count / sum), 1L, 8L) - 1)];
  }
  return text;
}

void Trends::add(const ProcessPointer& process, Query query) {
  if (!query.breakdown().has_groups()) query.filter.clear();
  query.limit.reset();
  const Listing listing(process, query);
  if (subject_ != subject_of(listing)) *this = {};
  subject_ = subject_of(listing);
  ++intervals_;
  const double seconds = seconds_of(*process);
  for (size_t index = 0; const ReportRow& row : listing.view.rows) {
    OfRow& trends = rows_[listing.keys[index++]];
    if (std::exchange(trends.last_seen, intervals_) == intervals_) continue;
    trends.by_event.resize(row.counts.size(), idle_);
    for (size_t event = 0; const std::optional<Sum>& sum : row.counts) {
      const uint64_t amount = sum ? listing.view.amount(*sum) : 0;
      trends.by_event[event++].add(sum ? std::optional(static_cast<double>(amount) / seconds)
                                       : std::nullopt);
    }
  }
  // Where calls were lost, a missing row may not have been idle.
  const auto missing = process->lost_calls() ? std::nullopt : std::optional(0.0);
  idle_.add(missing);
  std::erase_if(rows_, [&](const auto& trends) {
    return intervals_ - trends.second.last_seen > Trend::kLength;
  });
  for (auto& [key, trends] : rows_) {
    if (trends.last_seen == intervals_) continue;
    for (Trend& trend : trends.by_event) trend.add(missing);
  }
}

std::string Trends::text(const Listing& listing, size_t row, size_t event) const {
  const auto trends = rows_.find(listing.keys[row]);
  return trends == rows_.end() || subject_ != subject_of(listing)
             ? ""
             : trends->second.by_event[event].text();
}

}  // namespace opstat::client::top
