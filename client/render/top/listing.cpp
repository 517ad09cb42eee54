#include "client/render/top/listing.h"

#include <fmt/format.h>

#include "client/model/phases.h"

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

// Its rates stay those for a second of the whole interval, in which the phase may not have come.
ProcessPointer in_phase(ProcessPointer whole, const std::optional<std::string>& phase) {
  if (!phase || !whole->has_markers()) return whole;
  v1::Summary none;
  none.set_stage(v1::STAGE_ALL);
  v1::Process kept = only_phase(*whole, *phase).value_or(part_of(*whole, none));
  *kept.mutable_summaries(0)->mutable_time_ns() = whole->summaries(0).time_ns();
  return std::make_shared<const v1::Process>(std::move(kept));
}

}  // namespace

Listing::Listing(ProcessPointer of, const Query& asked)
    : process(in_phase(std::move(of), asked.phase)),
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
