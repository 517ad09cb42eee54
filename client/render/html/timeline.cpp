#include "client/render/html/timeline.h"

#include "client/model/numbers.h"
#include "client/render/table/inference_table.h"
#include "os/text.h"

namespace opstat::client {
namespace {

nlohmann::json facts_of(const v1::Inference& inference) {
  const auto time = [](uint64_t ns) { return ns ? duration_text(static_cast<double>(ns)) : ""; };
  auto facts = nlohmann::json::array();
  for (const auto& [name, text] :
       {std::pair("Start", iso_time(inference.start_unix_ns())),
        std::pair("Phase", inference.phase() + (inference.first() ? " (first)" : "")),
        std::pair("Request", inference.request()), std::pair("Size", size_text(inference)),
        std::pair("Wall time", time(inference.wall_ns())),
        std::pair("Median", time(inference.median_ns())),
        std::pair("Waited for a CPU", inference.cpu_wait_ns() ? time(inference.cpu_wait_ns()) : ""),
        std::pair("Why slow", why_slow(inference))}) {
    if (!text.empty()) facts.push_back({name, os::printable(text)});
  }
  return facts;
}

}  // namespace

nlohmann::json timeline_of(const v1::SingleInferences& inferences) {
  auto bars = nlohmann::json::array();
  const int64_t first_ns =
      std::ranges::min(inferences.timeline(), {}, &v1::Inference::start_unix_ns).start_unix_ns();
  for (const v1::Inference& inference : inferences.timeline()) {
    auto layers = nlohmann::json::array();
    for (const v1::Inference::Layer& layer : inference.layers()) {
      layers.push_back({os::printable(layer.name()), os::printable(layer.type()),
                        duration_text(static_cast<double>(layer.wall_ns())),
                        extra_text(layer.extra_ns())});
    }
    bars.push_back({{"start", static_cast<uint64_t>(inference.start_unix_ns()) -
                                  static_cast<uint64_t>(first_ns)},
                    {"wall", inference.wall_ns()},
                    {"phase", os::printable(inference.phase())},
                    {"first", inference.first()},
                    {"facts", facts_of(inference)},
                    {"layers", std::move(layers)}});
  }
  return {{"kind", "timeline"},
          {"bars", std::move(bars)},
          {"all", inferences.inferences() + inferences.left_out()}};
}

}  // namespace opstat::client
