#include "daemon/counters/counter_set.h"

#include "os/clock.h"

namespace opstat::daemon {
namespace {

using collectors::Sampler;
using collectors::ThreadCounters;
using profile::InputKind;

// By then a thread has had about 100 samples of each event. It lacks half a sample on average.
constexpr uint64_t kGrownUpNs = 500 * os::kMillisecond;

uint64_t time_run(const profile::Reading& reading) { return std::ranges::max(reading.enabled_ns); }

}  // namespace

profile::EventMask CounterSet::Sum::badly_sampled() const {
  constexpr uint64_t kTellingSamples = 8;
  profile::EventMask events = 0;
  for (size_t event = 0; event < profile::kMaxEvents; ++event) {
    const uint64_t due = sampled.samples_due[event];
    if (due >= kTellingSamples && sampled.samples[event] < due / 2) events |= profile::bit(event);
  }
  return events;
}

const ThreadCounters& CounterSet::Entry::counters() const {
  return sampler() ? sampler()->counters() : std::get<ThreadCounters>(source);
}

profile::EventMask CounterSet::hardware_events() const {
  profile::EventMask events = 0;
  profile::for_each_event(plan_->layout.group, [&](size_t event) {
    if (plan_->options.events[event].code.is_hardware()) events |= profile::bit(event);
  });
  return events;
}

// An interrupt takes about 2 microseconds, and 10 in a virtual machine. Many threads mostly share
// their ops, and then each needs fewer samples.
collectors::SampleBudget CounterSet::budget() const {
  const double of_one_thread = watched_ ? 4500 : 1500;
  return {of_one_thread * std::clamp(4 / (busy_threads_ + 0.001), 0.25, 1.0),
          plan_->misses | plan_->special, plan_->misses};
}

Result<> CounterSet::open(uint32_t tid, bool marks, bool from_exec,
                          const std::function<bool()>& verify) {
  constexpr size_t kFewThreads = 3;
  const bool samples_all = plan_->options.mode == Mode::kSampled;
  const auto known = entries_.find(tid);
  const bool has_marked = grown_.contains(tid) || (known != entries_.end() && known->second.marks);
  const bool is_young = samples_all && marks && !has_marked &&
                        brief_marking_threads_ >= kFewThreads && hardware_events();
  const bool sampled = (!marks || (samples_all && !is_young)) && plan_->records;
  if (known != entries_.end()) {
    if (sampled || !known->second.sampler()) {
      known->second.marks = known->second.marks || marks;
      return {};
    }
    close(tid, os::now_ns(), false);
  }

  const ThreadCounters::Options options{tid, from_exec};
  std::optional<Entry> entry;
  std::optional<std::string> why_not_sampled;
  bool lacks_room = false;
  if (sampled) {
    auto sampler = Sampler::open(opener_, plan_->groups, options, budget());
    if (sampler) entry.emplace(Entry{std::move(*sampler), marks});
    if (!sampler) {
      why_not_sampled = sampler.error().code == EOPNOTSUPP ? "this PMU has no overflow interrupt"
                                                           : sampler.error().message;
      lacks_room = samples_all && collectors::is_shortage(sampler.error());
    }
  }
  // Also on a PMU with no interrupt, or with no memory for a ring: its counts are in the totals.
  if (!entry) {
    auto counters = ThreadCounters::open(opener_, plan_->groups, options);
    if (!counters) return fail(counters.error());
    entry.emplace(Entry{std::move(*counters), marks, is_young, lacks_room});
    if (sampled) why_not_sampled_ = why_not_sampled;
  }
  if (!verify()) return fail_errno("the thread has ended", ESRCH);

  Entry& added = entries_.emplace(tid, std::move(*entry)).first->second;
  if (const Sampler* sampler = added.sampler()) {
    added.watch =
        loop_.watch(sampler->waker(), EventLoop::Trigger::kOnChange, [this] { pace_.wake(); });
    timeline_.daemon_stream().push(profile::Input::sampling(os::now_ns(), tid, plan_->layout.group,
                                                            sampler->estimated_events()));
    pace_.wake();
  }
  return {};
}

std::vector<int> CounterSet::fds(uint32_t tid) const {
  const auto found = entries_.find(tid);
  if (found == entries_.end() || found->second.sampler() || found->second.lacks_room) return {};
  return found->second.counters().fds();
}

std::vector<uint32_t> CounterSet::threads() const {
  std::vector<uint32_t> tids;
  for (const auto& [tid, entry] : entries_) tids.push_back(tid);
  return tids;
}

void CounterSet::drain() {
  const collectors::SampleBudget each = budget();
  busy_threads_ = 0;
  for (auto& [tid, entry] : entries_) {
    auto* sampler = std::get_if<Sampler>(&entry.source);
    if (!sampler) continue;
    pace_.note_fullness(sampler->drain(timeline_, each));
    busy_threads_ += sampler->busy_share();
    if (const auto deadline = sampler->deadline_ns()) pace_.drain_by(*deadline);
  }
}

std::optional<profile::Reading> CounterSet::end_thread(uint32_t tid, uint64_t time) {
  grown_.erase(tid);
  unsampled_threads_ += !entries_.contains(tid);
  return close(tid, time, true);
}

std::optional<profile::Reading> CounterSet::close(uint32_t tid, uint64_t time, bool has_ended) {
  constexpr uint64_t kTooBriefNs = 20 * os::kMillisecond;
  auto node = entries_.extract(tid);
  if (!node) return std::nullopt;
  Entry& entry = node.mapped();
  auto* sampler = std::get_if<Sampler>(&entry.source);
  std::optional<profile::Reading> last =
      sampler ? sampler->finish(timeline_) : entry.counters().read();
  if (!last) return last;
  add_to(ended_, entry, *last);
  if (has_ended) {
    brief_marking_threads_ += entry.marks && time_run(*last) < kGrownUpNs;
    unsampled_threads_ += sampler && time_run(*last) < kTooBriefNs && time_run(*last) > 0;
  }
  if (entry.reads_itself()) return last;

  const profile::Counts in_samples = sampler ? sampler->tally().in_samples : profile::Counts();
  profile::for_each_event(last->events, [&](size_t event) {
    last->values[event] = profile::minus_or_zero(last->values[event], in_samples[event]);
  });
  // Just before the thread's exit, after which its inputs are ignored.
  timeline_.sample_stream(tid).push({time - 1, tid, InputKind::kUnsampled}, &*last);
  return std::nullopt;
}

void CounterSet::disable_all() const {
  for (const auto& [tid, entry] : entries_) entry.counters().disable();
}

std::vector<uint32_t> CounterSet::stop_grown_threads() {
  std::vector<uint32_t> tids;
  const uint64_t now = os::now_ns();
  if (now < looked_for_grown_ns_ + os::kSecond) return tids;
  looked_for_grown_ns_ = now;
  for (const auto& [tid, entry] : entries_) {
    if (!entry.is_young) continue;
    if (time_run(entry.counters().read().value_or(profile::Reading{})) < kGrownUpNs) continue;
    entry.counters().disable();
    grown_.insert(tid);
    tids.push_back(tid);
  }
  return tids;
}

void CounterSet::hand_over(uint32_t tid, uint64_t time) {
  if (const auto last = close(tid, time, false))
    timeline_.thread_stream(tid).push({time, tid, InputKind::kReading}, &*last);
}

void CounterSet::hand_over_all(uint64_t time) {
  for (const uint32_t tid : threads()) hand_over(tid, time);
}

void CounterSet::set_plan(const Plan& plan, profile::EventMask fresh) {
  plan_ = &plan;
  profile::for_each_event(fresh, [&](size_t event) {
    ended_.values[event] = ended_.running_ns[event] = 0;
    ended_.sampled.samples[event] = ended_.sampled.samples_due[event] = 0;
  });
  ended_.multiplexed &= ~fresh;
}

void CounterSet::add_to(Sum& sum, const Entry& entry, const profile::Reading& reading) const {
  sum.running_ns += reading.running_ns;
  if (entry.sampler()) sum.sampled += entry.sampler()->tally();
  profile::for_each_event(reading.events, [&](size_t event) {
    const uint64_t running = reading.running_ns[event];
    const uint64_t enabled = reading.enabled_ns[event];
    const bool scales = !entry.reads_itself() && collectors::is_multiplexed(running, enabled) &&
                        !profile::has(plan_->groups.on_some_kinds, event);
    const uint64_t value = reading.values[event];
    sum.values[event] += scales ? profile::scale_up(value, running, enabled) : value;
    if (scales) sum.multiplexed |= profile::bit(event);
  });
}

CounterSet::Sum CounterSet::read() const {
  Sum sum = ended_;
  for (const auto& [tid, entry] : entries_) {
    const auto reading = entry.counters().read();
    if (reading) add_to(sum, entry, *reading);
    if (reading && entry.reads_itself()) sum.of_marking_threads += reading->values;
  }
  return sum;
}

}  // namespace opstat::daemon
