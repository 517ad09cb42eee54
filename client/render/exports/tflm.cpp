// What TFLite Micro's profiler logs: the ticks of one inference.
#include "client/render/data/csv_cells.h"
#include "client/render/exports/exports.h"
#include "client/render/exports/nodes.h"

namespace opstat::client {
namespace {

const TracedInference& one_inference(const Trace& trace, Exported& out) {
  const auto& all = trace.inferences;
  const auto steady =
      std::find_if(all.begin(), all.end(), [](const auto& each) { return !each.first; });
  if (!trace.marks_inferences)
    out.notes.emplace_back("The program has no whole inference, so this has all its calls.");
  if (steady == all.end())
    out.notes.emplace_back("This is the first inference, since there is no later one.");
  return steady == all.end() ? all.front() : *steady;
}

// The event of the ticks, or nothing for nanoseconds.
std::optional<size_t> choose_ticks(const Trace& trace, const std::vector<TracedCall>& nodes,
                                   Exported& out) {
  const auto cycles = trace.find_event("cycles");
  CallQuality weakest = cycles ? CallQuality::kExact : CallQuality::kMissing;
  for (const TracedCall& node : nodes)
    weakest = cycles ? weaker(weakest, node.counts[*cycles].quality) : weakest;
  if (!is_whole(weakest)) {
    out.notes.emplace_back(
        "The ticks are nanoseconds, because there is no count of cycles for every call.");
    return std::nullopt;
  }
  if (weakest != CallQuality::kExact)
    out.notes.push_back(fmt::format("The ticks are cycles, and some are {}.", word_of(weakest)));
  return cycles;
}

}  // namespace

Exported tflm_of(const Trace& trace, bool by_tag) {
  Exported out;
  const std::vector<TracedCall> nodes = nodes_among(trace, one_inference(trace, out).calls);
  const auto event = choose_ticks(trace, nodes, out);
  std::vector<std::pair<std::string_view, uint64_t>> rows;
  std::map<std::string_view, size_t> row_of_tag;
  uint64_t total = 0;
  for (const TracedCall& node : nodes) {
    const std::string_view tag = trace.tag_of(node);
    const size_t row =
        by_tag ? row_of_tag.try_emplace(tag, rows.size()).first->second : rows.size();
    if (row == rows.size()) rows.emplace_back(tag, 0);
    const uint64_t ticks = event ? node.counts[*event].self : node.self_ns;
    rows[row].second += ticks;
    total += ticks;
  }

  out.bytes = by_tag ? R"("Unique Tag","Total ticks across all events with that tag.")"
                     : R"("Event","Tag","Ticks")";
  for (size_t number = 0; const auto& [tag, ticks] : rows) {
    out.bytes += by_tag ? fmt::format("\n{}, {}", text_cell(tag), ticks)
                        : fmt::format("\n{},{},{}", number++, text_cell(tag), ticks);
  }
  out.bytes += by_tag ? fmt::format("\n\"total number of ticks\", {}\n", total) : "\n";
  return out;
}

}  // namespace opstat::client
