#include "profile/report/coverage.h"

#include <fmt/core.h>

#include "os/clock.h"
#include "profile/report/caveat.h"

namespace opstat::profile {
namespace {

struct ThreadTimes {
  bool is_worker() const { return as_worker_ns > in_ops_ns / 2; }

  uint64_t in_ops_ns = 0;
  uint64_t as_worker_ns = 0;
  uint64_t waiting_ns = 0;
  uint64_t outside_ops_ns = 0;
  uint64_t calls_wall_ns = 0;
};
using ByThread = std::map<uint32_t, ThreadTimes>;

ByThread times_by_thread(const AllTables& tables, size_t cpu_time) {
  ByThread threads;
  const auto add = [&](RowKey key, const Row& row) {
    ThreadTimes& thread = threads[key.label];
    const EventSums& cpu = row.sums[cpu_time];
    (key.op == CellKey::kNoOp ? thread.outside_ops_ns : thread.in_ops_ns) += cpu.self;
    thread.as_worker_ns += cpu.workers;
    thread.waiting_ns += cpu.waiting;
    thread.calls_wall_ns += minus_or_zero(row.all_wall_ns(), row.nested_wall_ns);
  };
  for_each_row(tables, Breakdown::kThread, add, RowDetail::kSums);
  return threads;
}

// A pool's spinning after each inference, and the end of a script, hide no work.
uint64_t excused_ns(const CoveredTime& time, const ByThread& threads, size_t cpu_time) {
  constexpr uint64_t kLongestExitNs = 1500 * os::kMillisecond;
  uint64_t ns = std::min(time.cpu_ns_after_inferences, kLongestExitNs);
  for (const auto& [tid, thread] : times_by_thread(time.outside_inferences, cpu_time)) {
    const auto found = threads.find(tid);
    if (found != threads.end() && found->second.is_worker()) ns += thread.outside_ops_ns;
  }
  return ns;
}

void note_bystanders(const ByThread& threads, uint64_t wall_ns, v1::Process& out) {
  uint64_t ops_ns = 0;
  for (const auto& [tid, thread] : threads) {
    if (thread.calls_wall_ns && ops_ns) return;  // with several callers, the gaps are not known
    ops_ns += thread.calls_wall_ns;
  }
  const uint64_t gaps_ns = minus_or_zero(wall_ns, ops_ns);
  if (gaps_ns < os::kMillisecond || ops_ns == 0) return;
  const auto share = [](uint64_t part, uint64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  const uint64_t in_ops_ns = out.coverage().in_ops_ns();
  for (const v1::Thread& described : out.threads()) {
    const auto found = threads.find(described.tid());
    if (described.marks() || found == threads.end()) continue;
    const ThreadTimes& thread = found->second;
    if (thread.as_worker_ns <= in_ops_ns / 10 || thread.waiting_ns > thread.as_worker_ns / 10 ||
        share(thread.outside_ops_ns, gaps_ns) < 0.6 * share(thread.as_worker_ns, ops_ns))
      continue;
    return add_caveat(out, Caveat::Kind::kBusyBetweenOps, described.tid(), described.name(),
                      fmt::format("{:.0f}", 100 * share(thread.as_worker_ns, in_ops_ns)));
  }
}

}  // namespace

void describe_coverage(const CoveredTime& time, size_t cpu_time, v1::Process& out) {
  constexpr uint64_t kLeastToJudgeNs = 100 * os::kMillisecond;
  uint64_t in_ops_ns = 0;
  uint64_t workers_ns = 0;
  uint64_t stood_in_ns = 0;
  const auto add = [&](RowKey, const Row& row) {
    stood_in_ns += row.sums[cpu_time].stood_in;
    in_ops_ns += row.sums[cpu_time].self;
    workers_ns += row.sums[cpu_time].workers;
  };
  for_each_row(time.tables, Breakdown::kOp, add, RowDetail::kSums);
  RemainderSum rest;
  for (const Tables* each : time.tables) rest.add(each->rest());
  rest.outside_ops[cpu_time] = minus_or_zero(rest.outside_ops[cpu_time], stood_in_ns);
  v1::Coverage& coverage = *out.mutable_coverage();
  coverage.set_in_ops_ns(in_ops_ns);
  coverage.set_cpu_ns(in_ops_ns + rest.outside_ops[cpu_time] + rest.unattributed[cpu_time]);

  uint64_t unexplained_ns =
      minus_or_zero(rest.outside_ops[cpu_time], rest.marker_overhead[cpu_time]);
  const uint64_t explained_ns = coverage.cpu_ns() - unexplained_ns;
  const auto is_small = [&] {
    return unexplained_ns >= std::max(3 * explained_ns, kLeastToJudgeNs);
  };
  if (!is_small() && workers_ns <= in_ops_ns / 10) return;
  const ByThread threads = times_by_thread(time.tables, cpu_time);
  unexplained_ns = minus_or_zero(unexplained_ns, excused_ns(time, threads, cpu_time));
  coverage.set_is_small(is_small());
  note_bystanders(threads, time.wall_ns, out);
}

}  // namespace opstat::profile
