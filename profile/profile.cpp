#include "profile/profile.h"

#include "opstat/v1/report.pb.h"

namespace opstat::profile {
namespace {

// Inputs wait this long. That lets in a marker whose thread was preempted while writing it, and
// shows that a new thread marks before its start-up is taken for another thread's work.
constexpr uint64_t kPatientNs = 200'000'000;
// With more than so many waiting they wait less, which bounds the memory.
constexpr size_t kMostWaiting = 100'000;
constexpr uint64_t kHurriedNs = 1'000'000;

}  // namespace

Profile::Profile(const EventLayout& layout, bool follow_workers, uint64_t start_ns)
    : events_(layout.count),
      attributor_(layout, follow_workers, names_, *this),
      last_input_ns_(start_ns) {
  add_viewer(kWholeLife, start_ns);
}

void Profile::release(uint64_t until) {
  timeline_.release(until, [this](const Input& input, const Reading* reading) {
    last_input_ns_ = std::max(last_input_ns_, input.time);
    attributor_.consume(input, reading);
  });
}

void Profile::advance(uint64_t now) {
  const uint64_t until =
      minus_or_zero(now, timeline_.backlog() > kMostWaiting ? kHurriedNs : kPatientNs);
  release(until);
  attributor_.settle(until);
}

void Profile::catch_up(uint64_t now) {
  release(now);
  attributor_.settle(now);
}

void Profile::finish() {
  release(UINT64_MAX);
  attributor_.finish();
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
  viewers_.try_emplace(id, Viewer{Aggregator(events_, names_, start_ns), shortfall(false)});
}

void Profile::report(ViewerId id, Closing closing, v1::Process& out) {
  Viewer& viewer = viewers_.at(id);
  const Counts missing = shortfall(id == kWholeLife);
  Counts& bucket = attributor_.saw_calls() ? closing.unattributed : closing.outside_ops;
  for (size_t event = 0; event < events_; ++event) {
    bucket[event] = minus_or_zero(missing[event], viewer.shortfall_reported[event]);
  }
  if (id != kWholeLife) viewer.shortfall_reported += bucket;
  // An interval leaves an open call's counts to the one in which it ends.
  if (id == kWholeLife) closing.unattributed += attributor_.in_open_calls();

  describe(viewer.aggregator.window(), names_, closing, out);
  out.set_open_calls(attributor_.open_calls());
  if (id != kWholeLife) viewer.aggregator.restart(closing.end_ns);
}

void Profile::on_call(const Call& call) {
  for (auto& [id, viewer] : viewers_) viewer.aggregator.on_call(call);
}

void Profile::on_remainder(const Remainder& remainder) {
  for (auto& [id, viewer] : viewers_) viewer.aggregator.on_remainder(remainder);
}

void Profile::on_iteration_begin(const Iteration& iteration) {
  for (auto& [id, viewer] : viewers_) viewer.aggregator.on_iteration_begin(iteration);
}

void Profile::on_iteration_end(const Iteration& iteration, bool whole) {
  for (auto& [id, viewer] : viewers_) viewer.aggregator.on_iteration_end(iteration, whole);
}

void Profile::on_mishap(const Mishap& mishap) {
  for (auto& [id, viewer] : viewers_) viewer.aggregator.on_mishap(mishap);
}

}  // namespace opstat::profile
