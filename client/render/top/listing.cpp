#include "client/render/top/listing.h"

namespace opstat::client::top {
namespace {

ViewOptions options_for(const v1::Process& process, ViewOptions options) {
  if (process.has_markers()) return options;
  ViewOptions threads;
  threads.by = "thread";
  threads.sort = options.sort;
  threads.limit = options.limit;
  return threads;
}

}  // namespace

Listing::Listing(ProcessPointer of, const ViewOptions& asked)
    : process(std::move(of)),
      options(options_for(*process, asked)),
      view(*process, chosen_stage(options, v1::STAGE_ALL), options) {
  std::vector<size_t> above{0};
  for (const ReportRow& row : view.rows) {
    above.resize(row.depth + 1);
    keys.push_back(
        std::hash<std::string>()(fmt::format("{} {} {}\n{}\n{}", above.back(), row.tid, row.name,
                                             row.type, options.by == "shape" ? row.shape : "")));
    above.push_back(keys.back());
  }
}

bool Listing::is_grouped() const { return sums_ops(options); }

std::optional<size_t> Listing::measure() const {
  for (size_t index = 0; const v1::Event& event : process->events()) {
    if (event.available() && event.name() == view.sorted_by) return index;
    ++index;
  }
  return view.known.misses ? view.known.misses : view.known.cpu_time;
}

bool sums_ops(const ViewOptions& options) {
  return options.by == "type" || options.by == "thread" || options.by == "phase";
}

double seconds_of(const v1::Process& process) {
  return static_cast<double>(std::max<uint64_t>(process.summaries(0).time_ns().total(), 1)) / 1e9;
}

}  // namespace opstat::client::top
