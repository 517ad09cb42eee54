#include "collectors/perf/thread_counters.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "os/clock.h"
#include "os/cpus.h"

namespace opstat::collectors {

Result<ThreadCounters> ThreadCounters::open_stopped(EventOpener& opener, const GroupPlan& plan,
                                                    const Options& options) {
  using Purpose = OpenRequest::Purpose;
  ThreadCounters counters(plan, options.tid);
  for (size_t index = 0; const GroupSpec& spec : plan.groups) {
    std::vector<os::Fd>& group = counters.groups_.emplace_back();
    for (const EventCode& code : spec.codes) {
      auto fd =
          opener.open({.purpose = group.empty() ? Purpose::kGroupLeader : Purpose::kGroupMember,
                       .tid = options.tid,
                       .wake_bytes = options.wake_bytes,
                       .from_exec = options.from_exec,
                       .period = options.periods.empty() ? 0 : options.periods[index++],
                       .code = code},
                      group.empty() ? -1 : group.front().get());
      if (!fd) return fail(fd.error());
      group.push_back(std::move(*fd));
    }
  }
  return counters;
}

Result<ThreadCounters> ThreadCounters::open(EventOpener& opener, const GroupPlan& plan,
                                            const Options& options) {
  auto counters = open_stopped(opener, plan, options);
  // Last, because a member that joins a running group can miss most of its counts.
  if (counters && !options.from_exec) counters->enable();
  return counters;
}

std::optional<std::vector<uint64_t>> ThreadCounters::read_groups() const {
  std::vector<uint64_t> words;
  for (const std::vector<os::Fd>& group : groups_) {
    std::array<uint64_t, 3 + profile::kMaxEvents> read{};
    // The thread holds the leader too, and may have added members: then this fails.
    const auto length = static_cast<ssize_t>(3 + group.size());
    if (::read(group[0].get(), read.data(), 8 * static_cast<size_t>(length)) != 8 * length)
      return std::nullopt;
    words.insert(words.end(), read.begin() + 1, read.begin() + length);
  }
  return words;
}

std::optional<profile::Reading> ThreadCounters::read() const {
  const std::optional<std::vector<uint64_t>> words = read_groups();
  if (!words) return std::nullopt;
  profile::Reading reading;
  plan_->join(*words, 0, reading);
  return reading;
}

void ThreadCounters::enable() const {
  for (const auto& group : groups_) collectors::enable(group.front());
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

Result<> try_group(EventOpener& opener, std::span<const EventCode> codes,
                   const std::vector<int>& cpus) {
  GroupPlan plan;
  GroupSpec& group = plan.groups.emplace_back();
  group.codes.assign(codes.begin(), codes.end());
  for (size_t member = 0; member < codes.size(); ++member) group.events.push_back(member);
  const auto counters =
      ThreadCounters::open(opener, plan, {.tid = static_cast<uint32_t>(gettid())});
  if (!counters) return fail(counters.error());

  const std::vector<int> old_cpus = os::allowed_cpus();
  if (!cpus.empty() && !os::stay_on(cpus)) return {};  // cannot tell
  // Long enough for its turn to come, if another profiler's groups are only multiplexed with it.
  const uint64_t deadline = os::now_ns(CLOCK_THREAD_CPUTIME_ID) + 12 * os::kMillisecond;
  bool ran = false;
  while (!ran && os::now_ns(CLOCK_THREAD_CPUTIME_ID) < deadline) {
    ran = counters->read().value_or(profile::Reading{}).running_ns[0] > 0;
  }
  if (!cpus.empty()) os::stay_on(old_cpus);
  if (ran) return {};
  return fail(
      Error{"it never gets onto the PMU, where the NMI watchdog or another profiler holds its "
            "counter; stop that, or name another event",
            EBUSY});
}

}  // namespace opstat::collectors
