#include "daemon/processes/quota_watch.h"

#include <algorithm>

#include "opstat/v1/report.pb.h"
#include "os/clock.h"
#include "os/procfs.h"

namespace opstat::daemon {

void QuotaWatch::update_if_due(uint64_t now) {
  if (now >= next_reading_ns_) update(now);
}

void QuotaWatch::update(uint64_t now) {
  next_reading_ns_ = now + os::kSecond / 4;
  if (now >= next_search_ns_) look_for_quota(now);
  const auto throttling = quota_ ? os::read_throttling(*quota_) : std::nullopt;
  if (!throttling) return;
  // A new cgroup of the old one's name starts from 0.
  if (!readings_.empty() && throttling->periods < readings_.back().throttling.periods)
    readings_.clear();
  readings_.push_back({now, *throttling});
  thin_out();
}

void QuotaWatch::look_for_quota(uint64_t now) {
  next_search_ns_ = now + 10 * os::kSecond;
  auto found = os::find_cpu_quota(pid_);
  const auto stat = os::task_stat(pid_, pid_);
  if (!stat || stat->exiting) return;  // it has left its cgroup
  if (!found || !quota_ || found->folder != quota_->folder || found->cpus != quota_->cpus)
    readings_.clear();
  quota_ = std::move(found);
}

// Drops the reading whose neighbours are the closest, for their age.
void QuotaWatch::thin_out() {
  constexpr size_t kMostReadings = 128;
  if (readings_.size() <= kMostReadings) return;
  const auto gap = [&](size_t index) {
    return static_cast<double>(readings_[index + 1].time_ns - readings_[index - 1].time_ns) /
           static_cast<double>(readings_.back().time_ns - readings_[index - 1].time_ns + 1);
  };
  size_t closest = 1;
  for (size_t index = 2; index + 1 < readings_.size(); ++index) {
    if (gap(index) < gap(closest)) closest = index;
  }
  readings_.erase(readings_.begin() + static_cast<ptrdiff_t>(closest));
}

void QuotaWatch::describe(uint64_t from_ns, uint64_t until_ns, v1::Process& out) const {
  const auto is_inside = [&](const Reading& each) {
    return each.time_ns >= from_ns && each.time_ns <= until_ns;
  };
  const auto first = std::find_if(readings_.begin(), readings_.end(), is_inside);
  if (!quota_ || first == readings_.end()) return;
  const os::Throttling& before = first->throttling;
  const os::Throttling& after =
      std::find_if(readings_.rbegin(), readings_.rend(), is_inside)->throttling;
  v1::CpuQuota& quota = *out.mutable_quota();
  quota.set_cpus(quota_->cpus);
  quota.set_periods(after.periods - before.periods);
  quota.set_throttled_periods(after.throttled_periods - before.throttled_periods);
  quota.set_throttled_ns(after.throttled_ns - before.throttled_ns);
}

}  // namespace opstat::daemon
