#include "client/render/table/inference_table.h"

#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "client/model/numbers.h"
#include "client/model/quality.h"
#include "client/model/refusal.h"
#include "client/model/tail/reason.h"
#include "client/model/tail/slowest.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/shapes.h"

namespace opstat::client {
namespace {

using Kind = Column::Kind;
using Inference = const v1::Inference&;

std::string leading_layer(Inference inference) {
  if (inference.unmarked()) return "(not marked)";
  const std::vector<v1::Inference::Layer> layers = leading_layers(inference, 1);
  return layers.empty() || !is_slow(inference) ? "" : layers[0].name();
}

Page why_none(const v1::Process& process, const Query& query) {
  const v1::SingleInferences& all = process.single_inferences();
  if (!has_times(process)) return Page::note("A simulation has no times, so nothing is slowest.");
  if (!query.filter.empty() && query.breakdown().is_of_inferences())
    return Page::note(fmt::format("No request's id matches --filter '{}'.", query.filter));
  if (all.inferences() + all.left_out() == 0)
    return Page::note(
        "No whole inference is here. A program marks each with opstat_iteration_begin and "
        "opstat_iteration_end, unless an adapter does.");
  return Page::note(query.by == kByRequest
                        ? "No inference has a request's id, which opstat_request or opstat.request "
                          "gives. --by inference lists them singly."
                        : "No inference is of this stage.");
}

// What the table has no room for.
Page layers_of_slowest(Inference slowest) {
  constexpr size_t kNamed = 4;
  std::vector<std::string> layers;
  for (const v1::Inference::Layer& layer : leading_layers(slowest, kNamed))
    layers.push_back(fmt::format("{} {}", layer.name(), extra_text(layer.extra_ns())));
  if (layers.empty() || !is_slow(slowest)) return {};
  return Page::note(
      fmt::format("The slowest took {} beyond the median: {}.",
                  duration_text(static_cast<double>(slowest.wall_ns() - slowest.median_ns())),
                  fmt::join(layers, ", ")));
}

}  // namespace

std::string why_slow(Inference inference) {
  return is_slow(inference) || inference.reason() != v1::Tail::REASON_UNKNOWN
             ? words_for(inference.reason())
             : "";
}

std::string size_text(Inference inference) {
  return inference.tokens() ? plural(inference.tokens(), "token")
                            : compact_shape(inference.shape());
}

std::string extra_text(int64_t ns) {
  return (ns < 0 ? "-" : "+") + duration_text(std::abs(static_cast<double>(ns)));
}

Page inference_table(const v1::Process& process, const Query& query) {
  const v1::SingleInferences& all = process.single_inferences();
  const bool of_requests = query.by == kByRequest;
  const auto& listed = of_requests ? all.slowest_requests() : all.slowest();
  if (listed.empty()) return why_none(process, query);

  const TimeUnit unit = TimeUnit::for_longest(static_cast<double>(listed[0].wall_ns()));
  std::vector<Column> columns;
  const auto add = [&](std::string heading, Kind kind, const auto& cell) -> Column& {
    Column& column = columns.emplace_back(Column{std::move(heading), kind, {}});
    for (Inference inference : listed) column.cells.push_back(cell(inference));
    return column;
  };
  const auto add_time = [&](const std::string& heading, Kind kind,
                            uint64_t (v1::Inference::*ns)() const) -> Column& {
    return add(heading + " " + unit.name, kind,
               [&](Inference each) { return unit.text(static_cast<double>((each.*ns)())); });
  };
  const auto add_request = [&] {
    add("REQUEST", Kind::kText, std::mem_fn(&v1::Inference::request));
  };
  if (of_requests) add_request();
  add("START", Kind::kNumber, [](Inference each) {
    return fmt::format("{}.{:03}", time_of_day(each.start_unix_ns()),
                       each.start_unix_ns() / 1'000'000 % 1000);
  });
  if (of_requests) {
    add("INFERENCES", Kind::kNumber,
        [](Inference each) { return std::to_string(each.inferences()); });
  } else {
    add("PHASE", Kind::kText, [](Inference each) {
      return each.phase() + (!each.first() ? "" : each.phase().empty() ? "(first)" : " (first)");
    });
    add_request();
  }
  add("TOKENS", Kind::kNumber,
      [](Inference each) { return each.tokens() ? std::to_string(each.tokens()) : ""; });
  add("INPUT", Kind::kText, [](Inference each) {
    return each.tokens() || each.inferences() > 1 ? "" : size_text(each);
  }).spare = 2;
  add_time("WALL", Kind::kNumber, &v1::Inference::wall_ns);
  if (of_requests) add_time("SPAN", Kind::kExtra, &v1::Inference::span_ns).worth = 1;
  add_time("MEDIAN", Kind::kNumber, &v1::Inference::median_ns).spare = 1;
  if (!refusal_of(process)) add_time("NO-CPU", Kind::kExtra, &v1::Inference::cpu_wait_ns).worth = 2;
  const KnownEvents known(process);
  for (const auto index : {known.cpu_time, known.misses, known.find("page-faults")}) {
    if (!index) continue;
    const v1::Event& event = process.events(static_cast<int>(*index));
    add(heading_of(event) + (counts_time(event) ? " " + unit.name : ""), Kind::kExtra,
        [&](Inference each) {
          const v1::Tail::Mean* sum = find_mean(each.sums(), index);
          return sum ? count_cell(event, quantity_of(*sum), 1, unit) : "";
        });
  }
  add("WHY", Kind::kNumber, why_slow);
  add("MOST IN", Kind::kText, leading_layer);

  const std::string count = fmt::format(
      "The slowest {} of {}{}.", listed.size(),
      of_requests ? plural(all.requests(), "request") : plural(all.inferences(), "inference"),
      all.left_out() && !of_requests
          ? fmt::format(", without {} (--stage all)", plural(all.left_out(), "first one"))
          : "");
  return Page::table(std::move(columns)) + layers_of_slowest(listed[0]) + Page::footnote(count) +
         Page::legend("MEDIAN", of_requests ? "MEDIAN is for as many inferences of the same phases."
                                            : "MEDIAN is that of the same phase.") +
         Page::legend("NO-CPU", "NO-CPU is time spent waiting for a CPU.");
}

}  // namespace opstat::client
