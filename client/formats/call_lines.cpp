#include "client/formats/call_lines.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "client/formats/csv_cells.h"

namespace opstat::client {

class CallLines::Sink final : public profile::CallSink {
 public:
  Sink(CallLines& lines, const profile::Replay::Track& track, uint64_t start_ns)
      : lines_(lines), track_(track), start_ns_(start_ns) {}

  void on_call(const profile::Call& call) override {
    using Part = profile::Call::Part;
    if (call.part == Part::kAboveLateHelp || !track_.state) return;
    const v1::Record::State& state = *track_.state;
    const profile::Names& names = track_.names;
    const auto iteration = iterations_.find(call.iteration);
    const bool whole = call.part == Part::kWhole;
    number("pid", state.process().pid());
    number("tid", call.tid);
    number("iteration", iteration == iterations_.end() ? Number() : iteration->second);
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
    add_counts(state, call);
    if (!lines_.json_ && !header_.empty()) lines_.write_(std::exchange(header_, "") + "\n");
    lines_.write_(line_ + (lines_.json_ ? "}\n" : "\n"));
    line_.clear();
  }

  void on_plain_calls(const profile::PlainCalls& calls) override {
    const profile::PlainCalls::Context& context = calls.context;
    profile::Call call;
    call.tid = context.tid;
    call.iteration = calls.iteration;
    call.partial = context.partial;
    call.sampled = context.sampled;
    for (const profile::PlainCall& plain : calls.calls) {
      call.site = {plain.op, plain.shape, context.phase, plain.path};
      call.begin_ns = plain.begin_ns;
      call.wall_ns = plain.wall_ns;
      call.nested_wall_ns = plain.nested_wall_ns;
      if (context.cpu_time) {
        call.self[*context.cpu_time] = plain.self_cpu_ns;
        call.nested[*context.cpu_time] = plain.nested_cpu_ns;
      }
      on_call(call);
    }
  }

  void on_iteration_begin(const profile::Iteration& iteration) override {
    iterations_[iteration.id] = ++begun_;
  }
  void on_iteration_end(const profile::Iteration& iteration, bool /*whole*/) override {
    iterations_.erase(iteration.id);
  }
  void on_remainder(const profile::Remainder& /*remainder*/) override {}
  void on_sample(const profile::Sample& /*sample*/) override {}
  void on_mishap(const profile::Mishap& /*mishap*/) override {}

 private:
  using Number = std::optional<int64_t>;

  void add_counts(const v1::Record::State& state, const profile::Call& call) {
    std::vector<std::string> names;
    std::map<std::string_view, size_t> places;
    profile::for_each_event(state.listed_events(), [&](size_t place) {
      const v1::Event& event = state.process().events(static_cast<int>(names.size()));
      names.push_back(event.name());
      if (event.available()) places[event.name()] = place;
    });
    for (const std::string& name : lines_.events_.value_or(names)) {
      const auto found = places.find(name);
      const size_t place = found == places.end() ? 0 : found->second;
      const bool counted = found != places.end() && !profile::has(call.skipped, place) &&
                           (!profile::has(call.partial, place) || call.self[place] > 0);
      number(name, counted ? Number(call.self[place]) : Number());
      number(name + ":total", counted ? Number(call.self[place] + call.nested[place]) : Number());
      text(name + ":method", !counted                                       ? ""
                             : profile::has(call.partial, place)            ? "partial"
                             : state.process().mode() == v1::MODE_SIMULATED ? "simulated"
                             : profile::has(call.scaled, place)             ? "scaled"
                             : profile::has(call.sampled, place)            ? "sampled"
                                                                            : "exact");
    }
    if (!lines_.events_) lines_.events_ = names;
  }

  static std::string quoted(const std::string& text) {
    return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }

  void cell(const std::string& key, const std::string& value) {
    if (!lines_.events_) header_ += (line_.empty() ? "" : ",") + text_cell(key);
    if (lines_.json_) {
      line_ += (line_.empty() ? "{" : ",") + quoted(key) + ":" + value;
    } else {
      line_ += (line_.empty() ? "" : ",") + value;
    }
  }
  void number(const std::string& key, Number value) {
    cell(key, value ? std::to_string(*value) : lines_.json_ ? "null" : "");
  }
  void text(const std::string& key, const std::string& value) {
    cell(key, lines_.json_ ? quoted(value) : text_cell(value));
  }

  CallLines& lines_;
  const profile::Replay::Track& track_;
  uint64_t start_ns_;
  std::map<profile::IterationId, int64_t> iterations_;  // the open ones, numbered from 1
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
