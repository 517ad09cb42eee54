#include "client/model/trace.h"

#include "client/model/numbers.h"

namespace opstat::client {
namespace {

constexpr size_t kMostTracedCalls = 2'000'000;  // over all processes
constexpr size_t kNoCall = TracedCall::kNone;

// Puts the calls in order, and finds the one around each.
void nest(std::vector<TracedCall>& calls, const profile::Names& names) {
  const auto depth_of = [&](const TracedCall& call) { return names.path(call.site.path).depth; };
  std::stable_sort(calls.begin(), calls.end(), [&](const TracedCall& a, const TracedCall& b) {
    return std::pair(a.begin_ns, depth_of(a)) < std::pair(b.begin_ns, depth_of(b));
  });
  std::map<uint32_t, std::vector<size_t>> open_on_threads;
  for (size_t index = 0; index < calls.size(); ++index) {
    TracedCall& call = calls[index];
    std::vector<size_t>& open = open_on_threads[call.tid];
    for (; !open.empty(); open.pop_back()) {
      TracedCall& earlier = calls[open.back()];
      if (depth_of(earlier) < depth_of(call) && earlier.end_ns() >= call.begin_ns) break;
      // Spans that a runtime reports afterwards may overlap.
      earlier.wall_ns = std::min(earlier.wall_ns, call.begin_ns - earlier.begin_ns);
    }
    if (!open.empty()) {
      call.parent = open.back();
      call.wall_ns = std::min(call.wall_ns, calls[call.parent].end_ns() - call.begin_ns);
    }
    open.push_back(index);
  }
}

class TraceBuilder final : public SingleCallSink {
 public:
  TraceBuilder(const profile::Replay::Track& track, std::shared_ptr<size_t> kept)
      : track_(track), kept_(std::move(kept)) {}
  ~TraceBuilder() override { *kept_ -= calls_.size(); }

  void on_call(const profile::Call& call) override {
    if (call.part != profile::Call::Part::kWhole) return add_late_help(call);
    if (left_out_ || *kept_ >= kMostTracedCalls) {
      ++left_out_;
      return;
    }
    ++*kept_;
    const auto open = open_.find(call.inference);
    latest_[call.site.path] = calls_.size();
    TracedCall& traced = calls_.emplace_back(TracedCall{
        call.site, call.tid, open == open_.end() ? kNoCall : open->second, kNoCall, call.begin_ns,
        call.wall_ns, profile::minus_or_zero(call.wall_ns, call.nested_wall_ns),
        std::vector<TracedCount>(track_.window.places())});
    add_counts(call, traced);
  }

  void on_inference_begin(const profile::Inference& inference) override {
    unmarked_ += inference.series.is_unmarked;
    if (left_out_ || inference.series.is_unmarked) return;
    if (inference.ends_load) load_end_ns_ = inference.begin_ns;
    open_[inference.id] = inferences_.size();
    inferences_.emplace_back();
  }

  void on_inference_end(const profile::Inference& inference, bool whole) override {
    const auto open = open_.extract(inference.id);
    if (open && whole && !left_out_)
      inferences_[open.mapped()] = {inference.begin_ns, inference.end_ns, inference.first};
  }

  void on_marker_error(const profile::MarkerError& error) override {
    if (error.outcome == profile::MarkerError::Outcome::kLost) lost_ += error.count;
  }

  bool empty() const { return calls_.empty(); }

  Trace take() {
    Trace trace;
    trace.process = track_.state->process();
    trace.threads = track_.threads;
    trace.names = track_.names;
    trace.calls = std::exchange(calls_, {});
    keep_available(trace);
    nest(trace.calls, trace.names);
    find_inferences(trace);
    if (lost_)
      trace.notes.push_back(
          fmt::format("It lacks {} that the daemon lost.", plural(lost_, "call")));
    if (unmarked_) {
      trace.notes.push_back(fmt::format("It lacks {} whose ops were not marked (--overhead).",
                                        plural(unmarked_, "inference")));
    }
    if (left_out_) {
      trace.notes.push_back(
          fmt::format("It lacks the last {}, past the limit of {} for this format; choose fewer "
                      "with --iterations or --duration.",
                      plural(left_out_, "call"), kMostTracedCalls));
    }
    return trace;
  }

 private:
  void add_counts(const profile::Call& call, TracedCall& to) const {
    const profile::Role role = track_.names.op(call.site.op).role;
    for (size_t slot = 0; slot < to.counts.size(); ++slot) {
      TracedCount& count = to.counts[slot];
      count = {count.self + call.self[slot], count.total + call.self[slot] + call.nested[slot],
               weaker(count.quality, quality_of(call, slot, role))};
    }
  }

  void add_late_help(const profile::Call& call) {
    if (const auto found = latest_.find(call.site.path); found != latest_.end() && !left_out_)
      add_counts(call, calls_[found->second]);
  }

  void keep_available(Trace& trace) const {
    std::vector<size_t> slots;
    int index = 0;
    profile::for_each_event(track_.state->listed_events(), [&](size_t slot) {
      const v1::Event& event = trace.process.events(index++);
      if (!event.available()) return;
      trace.events.push_back(event);
      slots.push_back(slot);
    });
    for (TracedCall& call : trace.calls) {
      for (size_t event = 0; event < slots.size(); ++event)
        call.counts[event] = call.counts[slots[event]];
      call.counts.resize(slots.size());
    }
  }

  void find_inferences(Trace& trace) const {
    std::vector<size_t> numbers;
    for (const auto& inference : inferences_) {
      const bool counts = inference && inference->begin_ns >= load_end_ns_;
      numbers.push_back(counts ? trace.inferences.size() : kNoCall);
      if (counts) trace.inferences.push_back(*inference);
    }
    trace.marks_inferences = !trace.inferences.empty();
    if (!trace.marks_inferences) trace.inferences.push_back({trace.calls.front().begin_ns});
    for (size_t index = 0; index < trace.calls.size(); ++index) {
      TracedCall& call = trace.calls[index];
      if (!trace.marks_inferences) {
        call.inference = 0;
        trace.inferences[0].end_ns = std::max(trace.inferences[0].end_ns, call.end_ns());
      } else if (call.inference != kNoCall) {
        call.inference = numbers[call.inference];
      }
      if (call.inference != kNoCall) {
        trace.inferences[call.inference].calls.push_back(index);
      } else if (call.end_ns() <= load_end_ns_) {
        trace.load.push_back(index);
      }
    }
  }

  const profile::Replay::Track& track_;
  std::shared_ptr<size_t> kept_;
  std::vector<TracedCall> calls_;
  std::map<profile::PathId, size_t> latest_;
  std::vector<std::optional<TracedInference>> inferences_;  // nothing for one that is not whole
  std::map<profile::InferenceId, size_t> open_;
  uint64_t load_end_ns_ = 0;
  uint64_t lost_ = 0;
  uint64_t unmarked_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace

std::optional<size_t> Trace::find_event(std::string_view generic_name) const {
  for (size_t index = 0; index < events.size(); ++index) {
    if (events[index].generic_name() == generic_name) return index;
  }
  return std::nullopt;
}

profile::Replay::MakeListener tracing() {
  return [kept = std::make_shared<size_t>()](const profile::Replay::Track& track) {
    return std::make_unique<TraceBuilder>(track, kept);
  };
}

std::vector<Trace> traces_of(const profile::Replay& replay) {
  std::vector<Trace> traces;
  for (const auto& [number, track] : replay.tracks()) {
    auto* sink = track.find_listener<TraceBuilder>();
    if (sink && track.state && !sink->empty()) traces.push_back(sink->take());
  }
  return traces;
}

}  // namespace opstat::client
