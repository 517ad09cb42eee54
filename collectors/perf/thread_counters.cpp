#include "collectors/perf/thread_counters.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <cstring>

#include "os/clock.h"

namespace opstat::collectors {
namespace {

using profile::InputKind;

// As request.cpp asks for it.
struct Overflow {
  perf_event_header header;
  uint64_t id;
  uint64_t address;
  uint64_t time;
  uint64_t period;
};

// Events that are sampled at every count need room for bursts.
size_t ring_bytes_for(const GroupPlan& plan) {
  for (const GroupSpec& group : plan.groups) {
    if (!std::all_of(group.codes.begin(), group.codes.end(),
                     std::mem_fn(&EventCode::is_frequent))) {
      return size_t{256} << 10;
    }
  }
  return std::max(size_t{32} << 10, os::page_size());
}

}  // namespace

Result<ThreadCounters> ThreadCounters::open(EventOpener& opener, const GroupPlan& plan,
                                            Options options) {
  using Purpose = OpenRequest::Purpose;
  ThreadCounters counters(plan, options);
  for (const GroupSpec& spec : plan.groups) {
    std::vector<os::Fd>& group = counters.groups_.emplace_back();
    for (const EventCode& code : spec.codes) {
      auto fd = opener.open(
          {.purpose = group.empty() ? Purpose::kGroupLeader : Purpose::kGroupMember,
           .tid = options.tid,
           .wake_bytes = options.sampled ? static_cast<uint32_t>(ring_bytes_for(plan) / 4) : 0,
           .from_exec = options.from_exec,
           .code = code},
          group.empty() ? -1 : group.front().get());
      if (!fd) return fail(fd.error());
      group.push_back(std::move(*fd));
    }
  }
  if (options.sampled) {
    if (auto mapped = counters.map_ring(opener); !mapped) return fail(mapped.error());
  }
  // Last, because a member that joins a running group can miss most of its counts.
  for (const auto& group : counters.groups_) {
    if (!options.from_exec) enable(group.front());
  }
  return counters;
}

Result<> ThreadCounters::map_ring(EventOpener& opener) {
  auto ring = RecordRing::map(opener, groups_[0][0], ring_bytes_for(*plan_));
  if (!ring) return fail(ring.error());
  for (size_t group = 0; group < groups_.size(); ++group) {
    for (size_t member = 0; member < groups_[group].size(); ++member) {
      const os::Fd& fd = groups_[group][member];
      if (auto shared = group + member > 0 ? ring->share_with(fd) : Result<>(); !shared)
        return shared;
      uint64_t id = 0;
      ioctl(fd.get(), PERF_EVENT_IOC_ID, &id);
      events_by_id_.emplace_back(id, plan_->groups[group].events[member]);
    }
  }
  ring_ = std::move(*ring);
  return {};
}

std::optional<profile::Reading> ThreadCounters::read() const {
  std::vector<uint64_t> words;
  for (const std::vector<os::Fd>& group : groups_) {
    std::array<uint64_t, 3 + profile::kMaxEvents> read{};
    // The thread holds the leader too, and may have added members: then this fails.
    const auto length = static_cast<ssize_t>(3 + group.size());
    if (::read(group[0].get(), read.data(), 8 * static_cast<size_t>(length)) != 8 * length)
      return std::nullopt;
    words.insert(words.end(), read.begin() + 1, read.begin() + length);
  }
  profile::Reading reading;
  plan_->join(words, 0, reading);
  return reading;
}

std::optional<uint64_t> ThreadCounters::scale(const profile::Reading& times, size_t event,
                                              uint64_t count) const {
  const uint64_t running = times.running_ns[event];
  const uint64_t enabled = times.enabled_ns[event];
  if (running == 0 || running >= enabled / 100 * 99 || profile::has(plan_->on_some_kinds, event))
    return std::nullopt;
  return profile::scale_up(count, running, enabled);
}

void ThreadCounters::disable() const {
  for (const auto& group : groups_) ioctl(group.front().get(), PERF_EVENT_IOC_DISABLE, 0);
}

std::vector<int> ThreadCounters::fds() const {
  std::vector<int> fds;
  for (const auto& group : groups_) {
    for (const os::Fd& fd : group) fds.push_back(fd.get());
  }
  return fds;
}

profile::EventMask ThreadCounters::estimated_events() const {
  profile::EventMask events = 0;
  for (const GroupSpec& group : plan_->groups) {
    for (size_t member = 0; member < group.codes.size(); ++member) {
      if (group.codes[member].is_frequent()) events |= profile::bit(group.events[member]);
    }
  }
  return events;
}

double ThreadCounters::drain(profile::Timeline& timeline) {
  std::optional<profile::Reading> times;  // for scaling; read only if there are samples
  const auto add_loss = [&](uint64_t from, uint64_t to) {
    timeline.sample_stream(tid_).push({from, 0, InputKind::kLossBegin, 1});
    timeline.sample_stream(tid_).push({to, 0, InputKind::kLossEnd, 1});
  };
  const auto drained = ring_->drain([&](std::span<const std::byte> bytes) {
    Overflow sample{};
    std::memcpy(&sample, bytes.data(), std::min(bytes.size(), sizeof sample));
    // The kernel stops a counter that overflows too often, until its next tick. These records have
    // their time where a sample has its id.
    if (sample.header.type == PERF_RECORD_THROTTLE) throttled_ns_ = sample.id;
    if (sample.header.type == PERF_RECORD_THROTTLE || sample.header.type == PERF_RECORD_UNTHROTTLE)
      add_loss(throttled_ns_, sample.id);
    const auto found = std::find_if(events_by_id_.begin(), events_by_id_.end(),
                                    [&](const auto& each) { return each.first == sample.id; });
    if (sample.header.type != PERF_RECORD_SAMPLE || found == events_by_id_.end()) return;
    if (!times) times = read().value_or(profile::Reading{});
    const size_t event = found->second;
    const auto scaled = scale(*times, event, sample.period);
    in_samples_[event] += sample.period;
    last_sample_ns_ = sample.time;
    timeline.sample_stream(tid_).push(
        {sample.time, tid_, InputKind::kSample, static_cast<uint32_t>(event), scaled.has_value(),
         scaled.value_or(sample.period), false, false, sample.address});
  });
  if (drained.overflowed) add_loss(last_sample_ns_, os::now_ns());
  return drained.fullness;
}

Result<> try_group(EventOpener& opener, std::span<const EventCode> codes,
                   const std::vector<int>& cpus) {
  GroupPlan plan;
  GroupSpec& group = plan.groups.emplace_back();
  group.codes.assign(codes.begin(), codes.end());
  for (size_t member = 0; member < codes.size(); ++member) group.events.push_back(member);
  const auto counters =
      ThreadCounters::open(opener, plan, {.tid = static_cast<uint32_t>(gettid())});
  if (!counters) return fail(counters.error());

  cpu_set_t old_cpus;
  cpu_set_t its_cpus{};
  for (const int cpu : cpus) CPU_SET(static_cast<size_t>(cpu), &its_cpus);
  sched_getaffinity(0, sizeof old_cpus, &old_cpus);
  if (!cpus.empty() && sched_setaffinity(0, sizeof its_cpus, &its_cpus) != 0)
    return {};  // cannot tell
  // Long enough for its turn to come, if another profiler's groups are only multiplexed with it.
  const uint64_t deadline = os::now_ns(CLOCK_THREAD_CPUTIME_ID) + 12 * os::kMillisecond;
  bool ran = false;
  while (!ran && os::now_ns(CLOCK_THREAD_CPUTIME_ID) < deadline) {
    ran = counters->read().value_or(profile::Reading{}).running_ns[0] > 0;
  }
  if (!cpus.empty()) sched_setaffinity(0, sizeof old_cpus, &old_cpus);
  if (ran) return {};
  return fail(
      Error{"it never gets onto the PMU, where the NMI watchdog or another profiler holds its "
            "counter; stop that, or name another event",
            EBUSY});
}

}  // namespace opstat::collectors
