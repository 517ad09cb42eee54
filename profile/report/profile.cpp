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
// For spans that a thread has announced they wait longer. adapter.h states these two.
constexpr uint64_t kLongestExpectedNs = 60'000'000'000;
constexpr size_t kMostExpecting = 262'144;

}  // namespace

Profile::Profile(const EventLayout& layout, bool follow_workers, uint64_t start_ns)
    : events_(layout.count),
      attributor_(layout, follow_workers, names_, *this),
      last_input_ns_(start_ns) {
  add_viewer(kWholeLife, start_ns);
}

void Profile::release(uint64_t until) {
  constexpr size_t kBetweenPauses = 4096;
  size_t unpaused = 0;
  timeline_.release(
      until,
      [this](const Input& input, const Reading* reading) {
        last_input_ns_ = std::max(last_input_ns_, input.time);
        attributor_.consume(input, reading);
      },
      [&](std::span<const Input> inputs, uint64_t run_end) {
        if (unpaused >= kBetweenPauses) pause_();
        const size_t taken = attributor_.consume_plain_calls(inputs, run_end);
        unpaused = unpaused % kBetweenPauses + taken + 1;
        if (taken) last_input_ns_ = std::max(last_input_ns_, inputs[taken - 1].time);
        return taken;
      });
}

void Profile::settle(uint64_t time) {
  attributor_.settle(time);
  for (auto& [id, viewer] : viewers_) viewer.sink->on_settled(time);
}

void Profile::configure(const EventLayout& layout, bool follow_workers, EventMask fresh) {
  events_ = layout.count;
  attributor_.configure(layout, follow_workers, fresh);
  for (auto& [id, viewer] : viewers_) {
    if (id == kWholeLife || !viewer.aggregator) continue;
    viewer.aggregator->set_events(events_);
    viewer.begun_late |= fresh;
  }
}

void Profile::advance(uint64_t now, uint64_t read_until) {
  const size_t backlog = timeline_.backlog();
  const uint64_t expected = timeline_.expected_since(
      backlog > kMostExpecting ? now : minus_or_zero(now, kLongestExpectedNs));
  const uint64_t until = std::min(
      {read_until, expected, minus_or_zero(now, backlog > kMostWaiting ? kHurriedNs : kPatientNs)});
  release(until);
  settle(until);
}

void Profile::catch_up(uint64_t now) {
  release(now);
  settle(now);
}

void Profile::finish() {
  release(UINT64_MAX);
  attributor_.finish();
  timeline_ = {};
  for (auto& [id, viewer] : viewers_) {
    if (viewer.aggregator) viewer.aggregator->finish();
  }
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

void Profile::add_viewer(ViewerId id, uint64_t start_ns) {
  auto aggregator = std::make_unique<Aggregator>(events_, names_, start_ns, id != kWholeLife);
  add_viewer(id, *aggregator);
  viewers_[id].aggregator = std::move(aggregator);
}

void Profile::add_viewer(ViewerId id, CallSink& sink) {
  viewers_[id] = {&sink, nullptr, shortfall(false), left_over(), throttled_};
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
}

void Profile::report(ViewerId id, ReportContext context, v1::Process& out) {
  close(id, context, out);
  context.pause = pause_;
  Aggregator& aggregator = *viewers_.at(id).aggregator;
  describe(aggregator, names_, context, out);
  if (id != kWholeLife) aggregator.restart(context.end_ns);
}

void Profile::on_call(const Call& call) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_call(call);
}

void Profile::on_piece(const Call& piece) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_piece(piece);
}

void Profile::on_plain_calls(const PlainCalls& calls) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_plain_calls(calls);
}

void Profile::on_sample(const Sample& sample) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_sample(sample);
}

void Profile::on_remainder(const Remainder& remainder) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_remainder(remainder);
}

void Profile::on_inference_begin(const Inference& inference) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_inference_begin(inference);
}

void Profile::on_inference_end(const Inference& inference, bool whole) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_inference_end(inference, whole);
}

void Profile::on_marker_error(const MarkerError& error) {
  for (auto& [id, viewer] : viewers_) viewer.sink->on_marker_error(error);
}

}  // namespace opstat::profile
