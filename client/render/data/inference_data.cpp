#include "client/render/data/inference_data.h"

#include <cmath>

#include "client/model/numbers.h"
#include "client/model/refusal.h"
#include "client/model/view.h"
#include "client/render/data/csv_cells.h"

namespace opstat::client {
namespace {

using Json = nlohmann::ordered_json;

Json inference_json(const v1::Process& process, const v1::Inference& inference, bool is_request) {
  Json json{{"start", iso_time(inference.start_unix_ns())},
            {"wall_ns", inference.wall_ns()},
            {"request", inference.request()}};
  if (is_request) {
    json["inferences"] = inference.inferences();
    json["span_ns"] = inference.span_ns();
  } else {
    json["phase"] = inference.phase();
  }
  if (inference.tokens()) json["tokens"] = inference.tokens();
  if (inference.unmarked()) json["unmarked"] = inference.unmarked();
  json["shape"] = inference.shape();
  json["first"] = inference.first();
  json["median_ns"] = inference.median_ns();
  if (!refusal_of(process)) json["cpu_wait_ns"] = inference.cpu_wait_ns();
  if (inference.sums().has_off_cpu_ns())
    json["off_cpu_ns"] = static_cast<uint64_t>(std::min(inference.sums().off_cpu_ns(), 1e19));
  json["reason"] = word_for(v1::Tail::Reason_Name(inference.reason()));
  json["counters"] = means_json(process, inference.sums(), "total");
  json["layers"] = Json::array();
  for (const v1::Inference::Layer& layer : inference.layers()) {
    json["layers"].push_back({{"name", layer.name()},
                              {"type", layer.type()},
                              {"wall_ns", layer.wall_ns()},
                              {"extra_ns", layer.extra_ns()}});
  }
  return json;
}

}  // namespace

Json means_json(const v1::Process& process, const v1::Tail::Calls& calls, const char* key) {
  auto counters = Json::object();
  for (const v1::Tail::Mean& mean : calls.counts()) {
    auto& counter = counters[process.events(static_cast<int>(mean.event())).name()];
    counter = {{key, mean.value()}, {"method", word_for(v1::Method_Name(mean.method()))}};
    if (std::string_view(key) == "total") counter[key] = std::llround(std::min(mean.value(), 1e18));
    if (mean.error() > 0) counter["error"] = mean.error();
  }
  return counters;
}

Json inferences_json(const v1::Process& process, bool of_requests) {
  const v1::SingleInferences& all = process.single_inferences();
  auto rows = Json::array();
  for (const v1::Inference& inference : of_requests ? all.slowest_requests() : all.slowest())
    rows.push_back(inference_json(process, inference, of_requests));
  return rows;
}

std::pair<std::string, std::string> inferences_csv(const v1::Report& report, bool of_requests) {
  std::vector<std::pair<std::string, Json::json_pointer>> columns;
  for (const std::string key :
       {"start", "pid", "command", "request", of_requests ? "inferences" : "phase", "tokens",
        "shape", "first", "wall_ns", "span_ns", "median_ns", "cpu_wait_ns", "off_cpu_ns",
        "reason"}) {
    if (of_requests || key != "span_ns") columns.emplace_back(key, Json::json_pointer() / key);
  }
  columns.emplace_back("layer", "/layers/0/name");
  columns.emplace_back("layer_extra_ns", "/layers/0/extra_ns");
  for (const std::string& event : event_names(report)) {
    const Json::json_pointer counter = Json::json_pointer("/counters") / event;
    columns.emplace_back(event, counter / "total");
    for (const char* part : {"error", "method"})
      columns.emplace_back(event + ":" + part, counter / part);
  }
  Cells header;
  for (const auto& [name, place] : columns) header.push_back(text_cell(name));
  std::string lines;
  for (const v1::Process& process : report.processes()) {
    for (Json row : inferences_json(process, of_requests)) {
      row["pid"] = process.pid();
      row["command"] = process.command();
      Cells cells;
      for (const auto& [name, place] : columns) {
        cells.push_back(!row.contains(place)     ? ""
                        : row[place].is_string() ? text_cell(row[place].get<std::string>())
                                                 : row[place].dump());
      }
      lines += csv_line(cells);
    }
  }
  return {csv_line(header), lines};
}

}  // namespace opstat::client
