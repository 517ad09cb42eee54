#include "daemon/attach/counter_set.h"

#include "os/clock.h"

namespace opstat::daemon {

using collectors::ThreadCounters;
using profile::InputKind;

Result<> CounterSet::open(uint32_t tid, bool marks, bool from_exec,
                          const std::function<bool()>& verify) {
  const bool sampled =
      (!marks || plan_->options.mode == Mode::kSampled) && plan_->no_records.empty();
  if (const auto known = entries_.find(tid); known != entries_.end()) {
    Entry& entry = known->second;
    if (!entry.counters.sampled()) entry.read_at_markers = entry.read_at_markers || marks;
    if (sampled || !entry.counters.sampled()) return {};
    close(tid, os::now_ns());
  }
  auto counters = ThreadCounters::open(opener_, plan_->groups, {tid, from_exec, sampled});
  // A PMU with no interrupt, or no memory for a ring: its counts are still in the totals.
  if (!counters && sampled)
    counters = ThreadCounters::open(opener_, plan_->groups, {tid, from_exec, false});
  if (!counters) return fail(counters.error());
  if (!verify()) return fail_errno("the thread has ended", ESRCH);

  Entry& entry = entries_.emplace(tid, Entry{std::move(*counters), marks, {}}).first->second;
  if (!entry.counters.sampled()) return {};
  entry.read_at_markers = false;
  entry.watch =
      loop_.watch(entry.counters.waker(), EventLoop::Trigger::kOnChange, [this] { pace_.wake(); });
  timeline_.daemon_stream().push({os::now_ns(), tid, InputKind::kSampling, plan_->layout.group,
                                  entry.counters.estimated_events()});
  return {};
}

std::vector<int> CounterSet::fds(uint32_t tid) const {
  const auto found = entries_.find(tid);
  if (found == entries_.end() || found->second.counters.sampled()) return {};
  return found->second.counters.fds();
}

std::vector<uint32_t> CounterSet::threads() const {
  std::vector<uint32_t> tids;
  for (const auto& [tid, entry] : entries_) tids.push_back(tid);
  return tids;
}

double CounterSet::drain() {
  double fullest = 0;
  for (auto& [tid, entry] : entries_) {
    if (entry.counters.sampled()) fullest = std::max(fullest, entry.counters.drain(timeline_));
  }
  return fullest;
}

std::optional<profile::Reading> CounterSet::close(uint32_t tid, uint64_t time) {
  auto node = entries_.extract(tid);
  if (!node) return std::nullopt;
  ThreadCounters& counters = node.mapped().counters;
  if (counters.sampled()) counters.drain(timeline_);
  std::optional<profile::Reading> last = counters.read();
  if (!last) return last;
  add_to(ended_, node.mapped(), *last);
  if (node.mapped().read_at_markers) return last;

  profile::for_each_event(last->events, [&](size_t event) {
    last->values[event] = profile::minus_or_zero(last->values[event], counters.in_samples()[event]);
  });
  // Just before the thread's exit, after which its inputs are ignored.
  timeline_.sample_stream(tid).push({time - 1, tid, InputKind::kUnsampled}, &*last);
  return std::nullopt;
}

void CounterSet::disable_all() const {
  for (const auto& [tid, entry] : entries_) entry.counters.disable();
}

void CounterSet::close_all(uint64_t time) {
  for (const uint32_t tid : threads()) {
    if (const auto last = close(tid, time))
      timeline_.thread_stream(tid).push({time, tid, InputKind::kReading}, &*last);
  }
}

void CounterSet::set_plan(const Plan& plan, profile::EventMask fresh) {
  plan_ = &plan;
  profile::for_each_event(
      fresh, [&](size_t event) { ended_.values[event] = ended_.running_ns[event] = 0; });
  ended_.badly_sampled &= ~fresh;
  ended_.multiplexed &= ~fresh;
}

void CounterSet::add_to(Sum& sum, const Entry& entry, const profile::Reading& reading) const {
  const ThreadCounters& counters = entry.counters;
  // Only a thread that has run for many samples' time can show that they do not come.
  constexpr uint64_t kTellingNs = 20 * os::kMillisecond;
  constexpr uint64_t kTellingCount = 1000;
  sum.running_ns += reading.running_ns;
  profile::for_each_event(reading.events, [&](size_t event) {
    const auto scaled = entry.read_at_markers
                            ? std::nullopt
                            : counters.scale(reading, event, reading.values[event]);
    sum.values[event] += scaled.value_or(reading.values[event]);
    if (scaled) sum.multiplexed |= profile::bit(event);
    if (counters.sampled() && reading.running_ns[event] > kTellingNs &&
        reading.values[event] > kTellingCount &&
        counters.in_samples()[event] < reading.values[event] / 2) {
      sum.badly_sampled |= profile::bit(event);
    }
  });
}

CounterSet::Sum CounterSet::read() const {
  Sum sum = ended_;
  for (const auto& [tid, entry] : entries_) {
    const auto reading = entry.counters.read();
    if (reading) add_to(sum, entry, *reading);
    if (reading && entry.read_at_markers) sum.of_marking_threads += reading->values;
  }
  return sum;
}

}  // namespace opstat::daemon
