#include "client/render/top/listing.h"

#include <fmt/format.h>

namespace opstat::client::top {
namespace {

Query query_for(const v1::Process& process, Query query) {
  if (process.has_markers()) return query;
  Query threads;
  threads.by = kByThread;
  threads.sort = query.sort;
  threads.limit = query.limit;
  return threads;
}

}  // namespace

Listing::Listing(ProcessPointer of, const Query& asked)
    : process(std::move(of)),
      query(query_for(*process, asked)),
      view(*process, query.stage.value_or(v1::STAGE_ALL), query) {
  std::vector<size_t> above{0};
  for (const ReportRow& row : view.rows) {
    above.resize(row.depth + 1);
    keys.push_back(
        std::hash<std::string>()(fmt::format("{} {} {}\n{}\n{}", above.back(), row.tid, row.name,
                                             row.type, query.by == kByShape ? row.shape : "")));
    above.push_back(keys.back());
  }
}

std::optional<size_t> Listing::measure() const {
  if (view.order.event) return view.order.event;
  return view.known.misses ? view.known.misses : view.known.cpu_time;
}

double seconds_of(const v1::Process& process) {
  return static_cast<double>(std::max<uint64_t>(process.summaries(0).time_ns().total(), 1)) / 1e9;
}

}  // namespace opstat::client::top
