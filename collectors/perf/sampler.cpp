#include "collectors/perf/sampler.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "os/clock.h"

namespace opstat::collectors {
namespace {

using profile::InputKind;

profile::EventMask frequent_events(const GroupPlan& plan) {
  profile::EventMask events = 0;
  for (const GroupSpec& group : plan.groups) {
    for (size_t member = 0; member < group.codes.size(); ++member) {
      if (group.codes[member].is_frequent()) events |= profile::bit(group.events[member]);
    }
  }
  return events;
}

SampleRate rate_of(size_t event, const GroupPlan& plan, SampleBudget budget) {
  constexpr double kFavour = 6;
  constexpr double kMostOfOneEvent = 3000;
  const auto weight = [&](size_t each) {
    return profile::has(budget.favoured, each) ? kFavour : 1;
  };
  double weights = 0;
  profile::for_each_event(frequent_events(plan), [&](size_t each) { weights += weight(each); });
  return {std::min(budget.samples * weight(event) / weights, kMostOfOneEvent),
          allowed_sample_rate()};
}

// The guesses are of a clock, and of a fast core that does nothing else.
SamplePeriod first_period(const EventCode& code, size_t event, const GroupPlan& plan,
                          SampleBudget budget) {
  static std::minstd_rand seeds(std::random_device{}());
  const double count_rate = !code.is_hardware()                  ? 1e9
                            : profile::has(budget.misses, event) ? 2e8
                                                                 : 4e9;
  return {count_rate, rate_of(event, plan, budget), static_cast<uint32_t>(seeds() ^ seeds() >> 8)};
}

void add_loss(profile::Timeline::Stream& stream, InputKind kind, uint64_t time,
              profile::EventMask events) {
  stream.push(profile::Input::sample_loss(time, kind, events));
}

}  // namespace

Sampler::Tally& Sampler::Tally::operator+=(const Tally& other) {
  in_samples += other.in_samples;
  samples += other.samples;
  samples_due += other.samples_due;
  throttled += other.throttled;
  return *this;
}

Sampler::Sampler(const GroupPlan& plan, ThreadCounters counters, RecordRing ring,
                 SampleBudget budget)
    : plan_(&plan),
      counters_(std::move(counters)),
      ring_(std::move(ring)),
      budget_(budget),
      last_sample_ns_(os::now_ns()),
      reviewed_ns_(last_sample_ns_) {}

Result<Sampler> Sampler::open(EventOpener& opener, const GroupPlan& plan,
                              ThreadCounters::Options options, SampleBudget budget) {
  // Events that are sampled at every count need room for bursts.
  const size_t ring_bytes = frequent_events(plan) == plan.events
                                ? std::max(size_t{32} << 10, os::page_size())
                                : size_t{256} << 10;
  options.wake_bytes = static_cast<uint32_t>(ring_bytes / 4);
  std::vector<Member> members;
  for (const GroupSpec& group : plan.groups) {
    for (size_t index = 0; const EventCode& code : group.codes) {
      Member& member =
          members.emplace_back(Member{.event = group.events[index++], .scale = code.scale});
      if (code.is_frequent()) member.period = first_period(code, member.event, plan, budget);
      options.periods.push_back(member.period ? static_cast<uint32_t>(member.period->period()) : 1);
      if (!code.is_hardware()) member.period.reset();
    }
  }
  auto counters = ThreadCounters::open_stopped(opener, plan, options);
  if (!counters) return fail(counters.error());
  const std::vector<int> fds = counters->fds();
  auto ring = RecordRing::map(opener, fds.front(), ring_bytes);
  if (!ring) return fail(ring.error());
  for (size_t index = 0; index < fds.size(); ++index) {
    if (auto shared = index > 0 ? ring->share_with(fds[index]) : Result<>(); !shared)
      return fail(shared.error());
    members[index].fd = fds[index];
    members[index].id = id_of_event(fds[index]);
  }
  for (size_t leader = 0; const GroupSpec& group : plan.groups) {
    for (size_t index = 0; index < group.codes.size(); ++index)
      members[leader + index].leader_id = members[leader].id;
    leader += group.codes.size();
  }
  if (!options.from_exec) counters->enable();
  Sampler sampler(plan, std::move(*counters), std::move(*ring), budget);
  sampler.members_ = std::move(members);
  return sampler;
}

profile::EventMask Sampler::estimated_events() const { return frequent_events(*plan_); }

Sampler::Member* Sampler::find(uint64_t id) {
  const auto found = std::ranges::find(members_, id, &Member::id);
  return found == members_.end() ? nullptr : &*found;
}

double Sampler::share_on_pmu(size_t event) const {
  // Over a few of the kernel's turns, the plan says more than the counter's times do.
  constexpr uint64_t kTellingNs = 250 * os::kMillisecond;
  const uint64_t enabled = latest_.enabled_ns[event] - older_.enabled_ns[event];
  const uint64_t running = latest_.running_ns[event] - older_.running_ns[event];
  if (profile::has(plan_->on_some_kinds, event)) return 1;
  if (plan_->turns > 0 && enabled < kTellingNs) return 1.0 / plan_->turns;
  return is_multiplexed(running, enabled)
             ? static_cast<double>(running) / static_cast<double>(enabled)
             : 1;
}

void Sampler::add_sample(const SampleFields& sample, profile::Timeline::Stream& stream) {
  constexpr uint64_t kSliceNs = 4 * os::kMillisecond;  // the kernel's usual turn
  Member* member = find(sample.id);
  if (!member) return;
  uint64_t amount = sample.period * member->scale;
  tally_.in_samples[member->event] += amount;
  last_sample_ns_ = sample.time;
  uint32_t design_effect = 0;
  if (member->period) member->period->add_sample(sample.time);
  if (const double share = member->period ? share_on_pmu(member->event) : 1; share < 1) {
    // The samples of one slice are all taken or all missed, so its variance goes by their square.
    if (sample.time > member->slice_start + kSliceNs) {
      member->slice_start = sample.time;
      member->in_slice = 0;
    }
    design_effect = 1 + static_cast<uint32_t>(std::ceil(2 * (1 - share) * member->in_slice++));
    amount = static_cast<uint64_t>(static_cast<double>(amount) / share);
  }
  stream.push(profile::Input::sample(sample.time, counters_.tid(), member->event, amount,
                                     sample.address, design_effect));
}

void Sampler::end_throttling(Member& member, uint64_t time, profile::Timeline::Stream& stream) {
  const std::optional<uint64_t> since = std::exchange(member.throttled_since, std::nullopt);
  if (!since) return;
  add_loss(stream, InputKind::kSampleLossEnd, time, profile::bit(member.event));
  // It was counting at least as fast as the kernel allows samples, and perhaps much faster.
  const auto ns = static_cast<double>(profile::minus_or_zero(time, *since));
  const double each_ns =
      member.period ? 4e-9 * allowed_sample_rate() * static_cast<double>(member.period->period())
                    : 1;
  tally_.throttled[member.event] += (1 + static_cast<uint64_t>(ns * each_ns)) * member.scale;
}

double Sampler::read_ring(profile::Timeline::Stream& stream) {
  const auto drained = ring_.drain([&](std::span<const std::byte> bytes) {
    struct {
      perf_event_header header;
      uint64_t time;
      uint64_t id;
    } throttle{};
    std::memcpy(&throttle, bytes.data(), std::min(bytes.size(), sizeof throttle));
    const uint32_t type = throttle.header.type;
    if (type == PERF_RECORD_SAMPLE) {
      const auto sample = parse_sample(bytes.subspan(sizeof throttle.header), kGroupSampleType);
      if (sample) add_sample(*sample, stream);
    }
    if (type != PERF_RECORD_THROTTLE && type != PERF_RECORD_UNTHROTTLE) return;
    // From Linux 6.16 the whole group stops, and the record names only its leader.
    for (Member& member : members_) {
      if (member.id != throttle.id && member.leader_id != throttle.id) continue;
      end_throttling(member, throttle.time, stream);
      if (type == PERF_RECORD_UNTHROTTLE) continue;
      member.throttled_since = throttle.time;
      add_loss(stream, InputKind::kSampleLossBegin, throttle.time, profile::bit(member.event));
      if (member.period) member.period->note_throttled();
    }
  });
  if (drained.overflowed) {
    add_loss(stream, InputKind::kSampleLossBegin, last_sample_ns_, plan_->events);
    add_loss(stream, InputKind::kSampleLossEnd, os::now_ns(), plan_->events);
  }
  return drained.fullness;
}

bool Sampler::review(bool may_change) {
  const uint64_t now = os::now_ns();
  const uint64_t since = std::exchange(reviewed_ns_, now);
  const std::optional<std::vector<uint64_t>> words = counters_.read_groups();
  if (!words) return false;
  // In each group's words: its time enabled, its time running, and its members' values.
  const uint64_t* group_words = words->data();
  for (auto member = members_.begin(); const GroupSpec& group : plan_->groups) {
    for (size_t index = 0; index < group.events.size(); ++index, ++member) {
      if (!member->period) continue;
      const bool changed = member->period->review(group_words[2 + index], group_words[1],
                                                  rate_of(member->event, *plan_, budget_));
      uint64_t period = member->period->period();
      if (changed && may_change) ioctl(member->fd, PERF_EVENT_IOC_PERIOD, &period);
    }
    group_words += 2 + group.events.size();
  }

  const size_t event = members_.front().event;
  const uint64_t ran_before = latest_.enabled_ns[event];
  plan_->join(*words, 0, latest_);
  busy_share_ = static_cast<double>(latest_.enabled_ns[event] - ran_before) /
                static_cast<double>(now - since + 1);
  if (latest_.enabled_ns[event] > old_.enabled_ns[event] + os::kSecond)
    older_ = std::exchange(old_, latest_);
  return true;
}

double Sampler::drain(profile::Timeline& timeline, SampleBudget budget) {
  profile::Timeline::Stream& stream = timeline.sample_stream(counters_.tid());
  const double fullness = read_ring(stream);
  const std::optional<uint64_t> interval_ns = review_interval_ns();
  if (!interval_ns) return fullness;
  const bool is_urgent = std::ranges::any_of(
      members_, [](const Member& each) { return each.period && each.period->is_urgent(); });
  const bool has_more = budget.samples > 2 * budget_.samples;
  if (!is_urgent && !has_more && os::now_ns() < reviewed_ns_ + *interval_ns) return fullness;
  budget_ = budget;
  const uint64_t reviewed = os::now_ns();
  // Before the periods change. A change also starts a throttled counter again.
  for (Member& member : members_) {
    if (member.period) end_throttling(member, reviewed, stream);
  }
  review(true);
  return fullness;
}

std::optional<profile::Reading> Sampler::finish(profile::Timeline& timeline) {
  profile::Timeline::Stream& stream = timeline.sample_stream(counters_.tid());
  read_ring(stream);
  for (Member& member : members_) end_throttling(member, last_sample_ns_, stream);
  return review(false) ? std::optional(latest_) : std::nullopt;
}

// Nothing if no event has a period to review.
std::optional<uint64_t> Sampler::review_interval_ns() const {
  std::optional<uint64_t> least;
  for (const Member& member : members_) {
    if (member.period)
      least = std::min(least.value_or(UINT64_MAX), member.period->review_interval_ns());
  }
  return least;
}

std::optional<uint64_t> Sampler::deadline_ns() const {
  const uint64_t interval_ns = review_interval_ns().value_or(os::kSecond);
  return interval_ns < os::kSecond ? std::optional(reviewed_ns_ + interval_ns) : std::nullopt;
}

Sampler::Tally Sampler::tally() const {
  Tally tally = tally_;
  for (const Member& member : members_) {
    if (!member.period) continue;
    tally.samples[member.event] += member.period->samples();
    tally.samples_due[member.event] += member.period->samples_due();
  }
  return tally;
}

}  // namespace opstat::collectors
