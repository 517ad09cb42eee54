#include "client/model/parallel.h"

#include <algorithm>

#include "profile/counts.h"

namespace opstat::client {

Teams::Teams(const v1::Process& process, v1::Stage stage, std::optional<size_t> cpu_time) {
  if (!cpu_time) return;
  cpu_time_ = *cpu_time;
  std::map<uint32_t, Sum> threads;
  uint64_t busiest = 0;
  for (const v1::Row& row : process.rows()) {
    if (row.stage() != stage || row.breakdown() != v1::BREAKDOWN_THREAD || !row.has_op() ||
        !row.tid())
      continue;
    const Sum sum = ReportRow(process, row).counts[cpu_time_].value_or(Sum{});
    Sum& thread = threads[row.tid()];
    thread.workers += sum.workers;
    busiest = std::max(busiest, thread.self += sum.self);

    Shares& shares = ops_[&op_at(process, row.op())];
    const uint64_t work_ns = sum.self - sum.waiting;
    shares.callers += row.calls() > 0;
    shares.work_ns += work_ns;
    if (work_ns > shares.most.work_ns) shares.most = {row.tid(), work_ns, 0};
  }
  // Where workers come and go, a few at a time do what all of them have done together.
  const auto is_worker = [](const auto& thread) {
    return 2 * thread.second.workers > thread.second.self;
  };
  const auto all_workers = static_cast<size_t>(std::ranges::count_if(threads, is_worker));
  const size_t at_once =
      profile::minus_or_zero(process.threads_at_once(), threads.size() - all_workers);
  const bool come_and_go = at_once > 0 && at_once < all_workers;
  if (come_and_go) {
    uint64_t workers_ns = 0;
    for (const auto& [tid, sum] : threads) workers_ns += sum.workers;
    busiest = std::max(busiest, workers_ns / at_once);
  }
  size_t callers = 0;
  size_t workers = 0;
  for (const auto& thread : threads) {
    // A caller may sleep while its pool works.
    if (is_busy(thread.second.self, busiest)) ++(is_worker(thread) ? workers : callers);
  }
  if (come_and_go) workers = at_once;
  callers = std::max<size_t>(callers, threads.empty());
  size_ = callers ? (callers + workers + callers / 2) / callers : workers;
}

std::optional<double> Teams::efficiency(const ReportRow& row) const {
  if (size_ < 2 || !row.counts[cpu_time_] || row.self_ns == 0 || row.calls == 0)
    return std::nullopt;
  const Sum& sum = *row.counts[cpu_time_];
  if (!sum.is_counted_well(row.calls)) return std::nullopt;
  return std::min(
      1.0, static_cast<double>(sum.self - sum.waiting) / static_cast<double>(row.self_ns * size_));
}

std::optional<Teams::Straggler> Teams::straggler(const v1::Op& op) const {
  const auto found = ops_.find(&op);
  if (size_ < 2 || found == ops_.end() || found->second.callers != 1 || found->second.work_ns == 0)
    return std::nullopt;
  Straggler most = found->second.most;
  most.times_mean =
      static_cast<double>(most.work_ns * size_) / static_cast<double>(found->second.work_ns);
  return most;
}

}  // namespace opstat::client
