#include "profile/report/profile.h"

#include "opstat/v1/report.pb.h"

namespace opstat::profile {
namespace {

// Inputs wait this long. That lets in a marker whose thread was preempted while writing it, and
// shows that a new thread marks before its start-up is taken for another thread's work.
constexpr uint64_t kPatientNs = 200'000'000;
// With more than so many waiting they wait less, which bounds the memory.
constexpr size_t kMostWaiting = 32'768;
constexpr uint64_t kHurriedNs = 1'000'000;
// If so many come again at once, they go on waiting less, since they are then still in the cache.
constexpr uint64_t kFloodNs = 250'000'000;
// For spans that a thread has announced they wait longer. adapter.h states these two.
constexpr uint64_t kLongestExpectedNs = 60'000'000'000;
constexpr size_t kMostExpecting = 262'144;

}  // namespace

Profile::Profile(const EventLayout& layout, bool follow_workers, uint64_t start_ns)
    : events_(layout.count),
      aggregator_(events_, names_, start_ns),
      attributor_(layout, follow_workers, names_, *this),
      last_input_ns_(start_ns),
      viewers_{{kWholeLife, {}}} {}

bool Profile::release(uint64_t until, os::Deadline deadline) {
  // First, so that large tables cannot pile up faster than they are merged.
  while (aggregator_.merge_some()) {
    if (deadline.has_passed()) return false;
  }
  const bool done = timeline_.release(
      until,
      [this](const Input& input, const Reading* reading) {
        last_input_ns_ = std::max(last_input_ns_, input.time);
        attributor_.consume(input, reading);
      },
      [this](Run run, uint64_t run_end) {
        const Run left = attributor_.consume_plain_calls(run, run_end);
        if (const size_t taken = run.inputs.size() - left.inputs.size())
          last_input_ns_ = std::max(last_input_ns_, run.inputs[taken - 1].time);
        return left;
      },
      deadline);
  if (!done || until == UINT64_MAX) return done;
  attributor_.settle(until);
  for (CallSink* sink : sinks_) sink->on_settled(until);
  return true;
}

void Profile::configure(const EventLayout& layout, bool follow_workers, EventMask fresh) {
  events_ = layout.count;
  attributor_.configure(layout, follow_workers, fresh);
  aggregator_.set_events(events_);
  for (auto& [id, viewer] : viewers_) {
    if (id != kWholeLife && !viewer.sink) viewer.begun_late |= fresh;
  }
}

bool Profile::advance(uint64_t now, uint64_t read_until, os::Deadline deadline) {
  const size_t backlog = timeline_.backlog();
  const uint64_t expected = timeline_.expected_since(
      backlog > kMostExpecting ? now : minus_or_zero(now, kLongestExpectedNs));
  if (backlog > kMostWaiting)
    hurried_until_ns_ = now + (now < hurried_until_ns_ + kPatientNs / 8 ? kFloodNs : 0);
  const uint64_t patience = now <= hurried_until_ns_ ? kHurriedNs : kPatientNs;
  return release(std::min({read_until, expected, minus_or_zero(now, patience)}), deadline);
}

bool Profile::catch_up(uint64_t now, os::Deadline deadline) { return release(now, deadline); }

void Profile::finish() {
  release(UINT64_MAX, {});
  attributor_.finish();
  timeline_ = {};
  aggregator_.finish();
}

Counts Profile::shortfall(bool pending) const {
  const Counts read = attributor_.at_last_markers();
  Counts missing;
  for (size_t event = 0; event < events_; ++event) {
    const uint64_t to_come = pending ? 0 : minus_or_zero(of_marking_threads_[event], read[event]);
    missing[event] = minus_or_zero(counters_[event], attributor_.counted()[event] + to_come);
  }
  return missing;
}

Counts Profile::totals() const { return attributor_.counted() + shortfall(true); }

void Profile::add_viewer(ViewerId id, uint64_t start_ns, BreakdownMask wanted) {
  remove_viewer(id);
  viewers_[id] = {nullptr, shortfall(false), left_over(), throttled_};
  aggregator_.add_viewer(id, start_ns, wanted);
}

void Profile::add_viewer(ViewerId id, CallSink& sink) {
  remove_viewer(id);
  viewers_[id] = {&sink, shortfall(false), left_over(), throttled_};
  sinks_.push_back(&sink);
}

void Profile::remove_viewer(ViewerId id) {
  const auto removed = viewers_.extract(id);
  if (!removed) return;
  std::erase(sinks_, removed.mapped().sink);
  aggregator_.remove_viewer(id);
}

void Profile::close(ViewerId id, ReportContext& context, v1::Process& out) {
  Viewer& viewer = viewers_.at(id);
  const Counts missing = shortfall(id == kWholeLife);
  Counts& bucket = attributor_.saw_calls() ? context.unattributed : context.outside_ops;
  for (size_t event = 0; event < events_; ++event) {
    bucket[event] = minus_or_zero(missing[event], viewer.shortfall_reported[event]);
  }
  if (id != kWholeLife) viewer.shortfall_reported += bucket;
  // An interval leaves an open call's counts to the one in which it ends.
  if (id == kWholeLife) context.unattributed += attributor_.in_open_calls();

  context.sampling = attributor_.sampling();
  const Counts left = left_over();
  for (size_t event = 0; event < events_; ++event) {
    context.sampling.left_over[event] =
        minus_or_zero(left[event], viewer.left_over_reported[event]);
    context.throttled[event] = minus_or_zero(throttled_[event], viewer.throttled_reported[event]);
  }
  viewer.begun_late = 0;
  if (id != kWholeLife) viewer.throttled_reported = throttled_;
  if (id != kWholeLife) viewer.left_over_reported = left;
  out.set_open_calls(attributor_.open_calls());
  out.set_threads_at_once(attributor_.threads_at_once());
}

Snapshot Profile::snapshot(ViewerId id, ReportContext& context, v1::Process& out) {
  close(id, context, out);
  return aggregator_.take(id, context.end_ns);
}

void Profile::on_call(const Call& call) {
  for (CallSink* sink : sinks_) sink->on_call(call);
}

void Profile::on_piece(const Call& piece) {
  for (CallSink* sink : sinks_) sink->on_piece(piece);
}

void Profile::on_plain_calls(const PlainCalls& calls) {
  for (CallSink* sink : sinks_) sink->on_plain_calls(calls);
}

void Profile::on_sample(const Sample& sample) {
  for (CallSink* sink : sinks_) sink->on_sample(sample);
}

void Profile::on_remainder(const Remainder& remainder) {
  for (CallSink* sink : sinks_) sink->on_remainder(remainder);
}

void Profile::on_inference_begin(const Inference& inference) {
  for (CallSink* sink : sinks_) sink->on_inference_begin(inference);
}

void Profile::on_phase(InferenceId inference, LabelId phase) {
  for (CallSink* sink : sinks_) sink->on_phase(inference, phase);
}

void Profile::on_inference_end(const Inference& inference, bool whole) {
  for (CallSink* sink : sinks_) sink->on_inference_end(inference, whole);
}

void Profile::on_marker_error(const MarkerError& error) {
  for (CallSink* sink : sinks_) sink->on_marker_error(error);
}

}  // namespace opstat::profile
