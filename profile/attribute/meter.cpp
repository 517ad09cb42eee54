#include "profile/attribute/meter.h"

#include <utility>

namespace opstat::profile {

void Meter::note_marker(const Input& marker, const Counts* counted) {
  constexpr size_t kMostTrials = 64;
  const bool is_trial = marker.kind == InputKind::kTrial;
  const uint64_t ns = minus_or_zero(marker.time, std::exchange(last_time_, marker.time));
  if (std::exchange(in_trials_, is_trial) && is_trial && trials_.size() < kMostTrials) {
    trials_.emplace_back(ns, counted ? *counted : Counts{});
  }
  if (is_trial || trials_.empty()) return;

  // The median, since the first trials run cold and any may be interrupted.
  const auto median = [&](auto value_of) {
    std::vector<uint64_t> values;
    for (const auto& trial : trials_) values.push_back(value_of(trial));
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
  };
  cost_ns_ = median([](const auto& trial) { return trial.first; });
  for (size_t event = 0; event < kMaxEvents; ++event) {
    const uint64_t cost = median([&](const auto& trial) { return trial.second[event]; });
    if (cost) cost_[event] = cost;  // an event that is not having its turn keeps its own
  }
  trials_ = {};
}

Meter::Interval Meter::read(const EventLayout& layout, const Input& marker,
                            const Reading* reading) {
  Interval interval;
  if (!reading) {
    interval.partial = unknown_ = layout.group;
    note_marker(marker, nullptr);
    return interval;
  }
  const bool own_work = is_own_work(marker);
  const EventMask read = reading->events & layout.group;
  for_each_event(read, [&](size_t event) {
    // A value falls only if the program has reset its counter.
    if (has(unknown_, event) || reading->values[event] < last_.values[event]) {
      interval.partial |= own_work ? 0 : bit(event);
      return;
    }
    const uint64_t counted = reading->values[event] - last_.values[event];
    interval.overhead[event] = own_work ? counted : std::min(counted, cost_[event]);
    interval.counts[event] = counted - interval.overhead[event];
  });
  if (!own_work) cover(layout, marker, *reading, interval);

  for_each_event(read, [&](size_t event) {
    last_.values[event] = reading->values[event];
    last_.enabled_ns[event] = reading->enabled_ns[event];
    last_.running_ns[event] = reading->running_ns[event];
  });
  last_.events = read;
  last_.stale_times = reading->stale_times;
  unknown_ &= ~read;
  note_marker(marker, &interval.overhead);
  return interval;
}

void Meter::cover(const EventLayout& layout, const Input& marker, const Reading& reading,
                  Interval& interval) const {
  const EventMask throughout = reading.events & last_.events & layout.group;
  const bool stale = reading.stale_times || last_.stale_times;
  const auto enabled = [&](size_t event) {
    return minus_or_zero(reading.enabled_ns[event], last_.enabled_ns[event]);
  };
  Coverage& coverage = interval.coverage;
  coverage.ns = stale && last_time_ ? minus_or_zero(marker.time, last_time_) : 0;
  if (!coverage.ns) {
    for_each_event(throughout,
                   [&](size_t event) { coverage.ns = std::max(coverage.ns, enabled(event)); });
  }
  coverage.ns = std::clamp<uint64_t>(coverage.ns, throughout != layout.group, uint64_t{1} << 52);

  for_each_event(layout.group & ~interval.partial, [&](size_t event) {
    uint64_t counted_ns = 0;
    if (has(throughout, event)) {
      const uint64_t running = minus_or_zero(reading.running_ns[event], last_.running_ns[event]);
      const uint64_t stalled = minus_or_zero(enabled(event), running);
      if (stalled == 0 || (stalled <= layout.slack_ns && running > 0)) return;
      if (stale || has(layout.unscalable, event)) {
        interval.partial |= bit(event);
        return;
      }
      const double share = static_cast<double>(running) / static_cast<double>(enabled(event));
      counted_ns = static_cast<uint64_t>(share * static_cast<double>(coverage.ns));
    }
    coverage.gaps |= bit(event);
    coverage.missed_ns[event] = coverage.ns - counted_ns;
  });
}

}  // namespace opstat::profile
