// Arm NN's JSON profile, with each event as a further measurement.
#include <fmt/format.h>

#include "client/model/known_events.h"
#include "client/model/numbers.h"
#include "client/render/data/call_lines.h"
#include "client/render/exports/armnn_details.h"
#include "client/render/exports/exports.h"

namespace opstat::client {
namespace {

// One place in the tree, with its call in each inference that has it.
struct ArmnnEvent {
  std::vector<const TracedCall*> calls;
  std::vector<size_t> inner;
};

// The first is the root. Calls of two inferences are one event if they are the same op's, and the
// same in number, in one event.
std::vector<ArmnnEvent> match_calls(const Trace& trace) {
  std::vector<ArmnnEvent> events(1);
  std::map<std::tuple<size_t, profile::OpId, size_t>, size_t> event_indices;
  for (const TracedInference& inference : trace.inferences) {
    std::map<size_t, size_t> event_of;
    std::map<std::pair<size_t, profile::OpId>, size_t> seen;
    for (const size_t index : inference.calls) {
      const TracedCall& call = trace.calls[index];
      const size_t outer = event_of.contains(call.parent) ? event_of.at(call.parent) : 0;
      const auto [found, added] = event_indices.try_emplace(
          {outer, call.site.op, seen[{outer, call.site.op}]++}, events.size());
      if (added) {
        events[outer].inner.push_back(events.size());
        events.emplace_back();
      }
      events[event_of[index] = found->second].calls.push_back(&call);
    }
  }
  return events;
}

// What Arm NN's own profile calls the op, if it is from the adapter for Arm NN.
std::optional<std::string> armnn_name_of(const profile::Op& op) {
  for (const auto& [key, value] : op.details) {
    if (key == "Arm NN event") return value;
  }
  return std::nullopt;
}

class ArmnnWriter {
 public:
  explicit ArmnnWriter(const Trace& trace) : trace_(trace), events_(match_calls(trace)) {}

  std::string write() {
    std::vector<std::pair<uint64_t, uint64_t>> times;
    for (const TracedInference& each : trace_.inferences)
      times.emplace_back(each.begin_ns, each.end_ns);
    open("\"ArmNN\"");
    open_event("inference_measurements");
    add_times(times);
    const std::vector<size_t>& outermost = events_[0].inner;
    const bool lacks_execute = std::none_of(outermost.begin(), outermost.end(), [&](size_t each) {
      return armnn_name_of(trace_.op_of(*events_[each].calls.front())) == "Execute";
    });
    if (lacks_execute) {
      open_event("Execute");
      add_times(times);
    }
    for (const size_t inner : outermost) add_event(events_[inner]);
    if (lacks_execute) close();
    close();
    std::vector<std::string> operators;
    operators.reserve(operators_.size());
    for (const auto& [number, call] : operators_)
      operators.push_back("\n\t\t\t" + operator_text(number, *call));
    add("\"Graph\"", fmt::format("[{}\n\t\t]", fmt::join(operators, ",")));
    close();
    return "{" + text_ + "\n}\n";
  }

 private:
  void add(const std::string& key, const std::string& value) {
    text_ += fmt::format("{}\n{}{}: {}", text_.empty() || text_.ends_with('{') ? "" : ",",
                         std::string(depth_, '\t'), key, value);
  }
  void open(const std::string& key) {
    add(key, "{");
    ++depth_;
  }
  void close() { text_ += "\n" + std::string(--depth_, '\t') + "}"; }
  std::string numbered(const std::string& name) const {
    return json_text(fmt::format("{}_#{}", name, number_));
  }

  void open_event(const std::string& name) {
    ++number_;
    open(numbered(name));
    add("\"type\"", "\"Event\"");
  }

  template <typename Items, typename Value>
  void add_measurement(const std::string& name, const char* unit, const Items& items, Value value,
                       CallQuality quality = CallQuality::kExact) {
    std::vector<std::string> raw;
    raw.reserve(items.size());
    for (const auto& item : items) raw.push_back(value(item));
    add(numbered(name), fmt::format(R"({{"type": "Measurement", "raw": [{}], "unit": "{}"{}}})",
                                    fmt::join(raw, ", "), unit,
                                    quality == CallQuality::kExact
                                        ? ""
                                        : fmt::format(R"(, "method": "{}")", word_of(quality))));
  }

  void add_times(const std::vector<std::pair<uint64_t, uint64_t>>& times) {
    add_measurement("Wall clock time", "us", times,
                    [](auto each) { return microseconds_of(each.second - each.first); });
    add_measurement("Wall clock time (Start)", "us", times,
                    [](auto each) { return microseconds_of(each.first); });
    add_measurement("Wall clock time (Stop)", "us", times,
                    [](auto each) { return microseconds_of(each.second); });
  }

  void add_counts(const ArmnnEvent& event, size_t counter) {
    const bool is_time = counts_time(trace_.events[counter]);
    CallQuality weakest = CallQuality::kExact;
    for (const TracedCall* call : event.calls)
      weakest = weaker(weakest, call->counts[counter].quality);
    add_measurement(
        trace_.events[counter].name(), is_time ? "us" : "count", event.calls,
        [&](const TracedCall* call) {
          const TracedCount& count = call->counts[counter];
          return count.quality == CallQuality::kMissing ? "null"
                 : is_time                              ? microseconds_of(count.total)
                                                        : std::to_string(count.total);
        },
        missing_as_partial(weakest));
  }

  void add_event(const ArmnnEvent& event) {
    const TracedCall& first = *event.calls.front();
    const profile::Op& op = trace_.op_of(first);
    const auto armnn_name = armnn_name_of(op);
    open_event(armnn_name.value_or(op.name));
    // Arm NN's own steps, such as PrepareInputs, are no operators.
    if (!armnn_name || !op.type.empty()) {
      add("\"GUID\"", fmt::format("\"{}\"", number_));
      operators_.emplace_back(number_, &first);
    }
    std::vector<std::pair<uint64_t, uint64_t>> times;
    times.reserve(event.calls.size());
    for (const TracedCall* call : event.calls) times.emplace_back(call->begin_ns, call->end_ns());
    add_times(times);
    for (size_t counter = 0; counter < trace_.events.size(); ++counter) add_counts(event, counter);
    for (const size_t inner : event.inner) add_event(events_[inner]);
    close();
  }

  std::string operator_text(size_t number, const TracedCall& call) const {
    const profile::Op& op = trace_.op_of(call);
    nlohmann::ordered_json all{
        {"Name", op.name}, {"GUID", std::to_string(number)}, {"Type", op.type}};
    const nlohmann::ordered_json details =
        armnn_details_of(op, trace_.names.label(call.site.shape));
    for (const auto& [key, value] : details.items()) {
      if (!all.contains(key)) all[key] = value;
    }
    return all.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }

  const Trace& trace_;
  std::vector<ArmnnEvent> events_;
  std::vector<std::pair<size_t, const TracedCall*>> operators_;
  std::string text_;
  size_t depth_ = 1;
  size_t number_ = 0;
};

}  // namespace

Exported armnn_of(const Trace& trace) {
  Exported out{ArmnnWriter(trace).write()};
  if (!trace.marks_inferences)
    out.notes.emplace_back(
        "The program has no whole inference, so all its calls are one inference.");
  return out;
}

}  // namespace opstat::client
