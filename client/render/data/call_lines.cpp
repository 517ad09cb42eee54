#include "client/render/data/call_lines.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "client/model/single_calls.h"
#include "client/render/data/csv_cells.h"

namespace opstat::client {

std::string json_text(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

class CallLines::Sink final : public SingleCallSink {
 public:
  Sink(CallLines& lines, const profile::Replay::Track& track, uint64_t start_ns)
      : lines_(lines), track_(track), start_ns_(start_ns) {}

  void on_call(const profile::Call& call) override {
    using Part = profile::Call::Part;
    if (call.part == Part::kAboveLateHelp || !track_.state) return;
    const v1::Record::State& state = *track_.state;
    const profile::Names& names = track_.names;
    const auto inference = inferences_.find(call.inference);
    const bool whole = call.part == Part::kWhole;
    number("pid", state.process().pid());
    number("tid", call.tid);
    number("iteration", inference == inferences_.end() ? Number() : inference->second);
    text("name", names.op(call.site.op).name);
    text("type", names.op(call.site.op).type);
    text("shape", names.label(call.site.shape));
    text("phase", names.label(call.site.phase));
    number("depth", profile::minus_or_zero(names.path(call.site.path).depth, 1));
    number("calls", whole);
    // A call may have begun before the capture did.
    number("begin_ns", whole ? Number(static_cast<int64_t>(call.begin_ns - start_ns_)) : Number());
    number("total_ns", call.wall_ns);
    number("self_ns", profile::minus_or_zero(call.wall_ns, call.nested_wall_ns));
    add_counts(state, call, names.op(call.site.op).role);
    if (!lines_.json_ && !header_.empty()) lines_.write_(std::exchange(header_, "") + "\n");
    lines_.write_(line_ + (lines_.json_ ? "}\n" : "\n"));
    line_.clear();
  }

  void on_inference_begin(const profile::Inference& inference) override {
    inferences_[inference.id] = ++begun_;
  }
  void on_inference_end(const profile::Inference& inference, bool /*whole*/) override {
    inferences_.erase(inference.id);
  }
  void on_marker_error(const profile::MarkerError& /*error*/) override {}

 private:
  using Number = std::optional<int64_t>;

  void add_counts(const v1::Record::State& state, const profile::Call& call, profile::Role role) {
    std::vector<std::string> names;
    std::map<std::string_view, size_t> slots;
    profile::for_each_event(state.listed_events(), [&](size_t slot) {
      const v1::Event& event = state.process().events(static_cast<int>(names.size()));
      names.push_back(event.name());
      if (event.available()) slots[event.name()] = slot;
    });
    for (const std::string& name : lines_.events_.value_or(names)) {
      const auto found = slots.find(name);
      const size_t slot = found == slots.end() ? 0 : found->second;
      const CallQuality quality =
          found == slots.end() ? CallQuality::kMissing : quality_of(call, slot, role);
      const bool counted = quality != CallQuality::kMissing;
      number(name, counted ? Number(call.self[slot]) : Number());
      number(name + ":total", counted ? Number(call.self[slot] + call.nested[slot]) : Number());
      const bool simulated = is_whole(quality) && state.process().mode() == v1::MODE_SIMULATED;
      text(name + ":method", simulated ? "simulated" : word_of(quality));
    }
    if (!lines_.events_) lines_.events_ = names;
  }

  void cell(const std::string& key, const std::string& value) {
    if (!lines_.events_) header_ += (line_.empty() ? "" : ",") + text_cell(key);
    if (lines_.json_) {
      line_ += (line_.empty() ? "{" : ",") + json_text(key) + ":" + value;
    } else {
      line_ += (line_.empty() ? "" : ",") + value;
    }
  }
  void number(const std::string& key, Number value) {
    cell(key, value ? std::to_string(*value) : lines_.json_ ? "null" : "");
  }
  void text(const std::string& key, const std::string& value) {
    cell(key, lines_.json_ ? json_text(value) : text_cell(value));
  }

  CallLines& lines_;
  const profile::Replay::Track& track_;
  uint64_t start_ns_;
  std::map<profile::InferenceId, int64_t> inferences_;  // the open ones, numbered from 1
  int64_t begun_ = 0;
  std::string header_;
  std::string line_;
};

void CallLines::finish() {
  if (!json_ && !events_)
    write_("pid,tid,iteration,name,type,shape,phase,depth,calls,begin_ns,total_ns,self_ns\n");
}

std::unique_ptr<profile::CallSink> CallLines::sink_for(const profile::Replay::Track& track,
                                                       uint64_t start_ns) {
  return std::make_unique<Sink>(*this, track, start_ns);
}

}  // namespace opstat::client
