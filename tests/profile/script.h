// Feeds a Profile with made-up inputs, and reads its report.
#pragma once

#include "opstat/v1/report.pb.h"
#include "profile/report/profile.h"

namespace opstat::profile {

inline constexpr uint32_t kFaults = 0;
inline constexpr uint32_t kCpu = 1;
inline constexpr uint32_t kCounter = 2;

class Script {
 public:
  explicit Script(bool follow_workers = true)
      : profile({3, kFaults, kCpu, bit(kCounter)}, follow_workers, 0) {}
  explicit Script(const EventLayout& layout) : profile(layout, true, 0) {}

  OpId op(const std::string& name) { return profile.names().intern_op(name, ""); }

  // Each input takes 1 ns, and a marker has its thread's reading.
  void mark(uint32_t tid, InputKind kind, uint32_t first = 0, uint32_t second = 0) {
    profile.timeline().thread_stream(tid).push({++now, tid, kind, first, second}, &reading(tid));
  }
  void record(uint32_t tid, InputKind kind) {
    profile.timeline().record_stream(tid % 2).push({++now, tid, kind, 0, 0, 1});
  }
  void begin(uint32_t tid, const std::string& name) { mark(tid, InputKind::kBegin, op(name)); }
  void end(uint32_t tid, const std::string& name) { mark(tid, InputKind::kEnd, op(name)); }

  // So many faults, and as much on the thread's counter.
  void work(uint32_t tid, uint64_t amount) {
    reading(tid).values[kCounter] += amount;
    for (; amount > 0; --amount) record(tid, InputKind::kFault);
  }

  Reading& reading(uint32_t tid) {
    return readings.try_emplace(tid, Reading{bit(kCounter), false, {}, {}, {}}).first->second;
  }

  v1::Process report(ViewerId viewer = kWholeLife) {
    profile.catch_up(now);
    v1::Process process;
    context.end_ns = now;
    context.available = 0b111;
    ReportContext closed = context;
    const Snapshot snapshot = profile.snapshot(viewer, closed, process);
    describe(snapshot, closed, process);
    return process;
  }

  Profile profile;
  ReportContext context;
  uint64_t now = 0;
  std::map<uint32_t, Reading> readings;
};

inline v1::Row row_of(const v1::Process& process, const std::string& name,
                      v1::Stage stage = v1::STAGE_ALL) {
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == stage && row.breakdown() == v1::BREAKDOWN_OP &&
        process.ops(static_cast<int>(row.op())).name() == name) {
      return row;
    }
  }
  return {};
}

inline v1::Count count_of(const v1::Row& row, uint32_t event) {
  for (const v1::Count& count : row.counts()) {
    if (count.event() == event) return count;
  }
  return {};
}

// Its self, total and workers.
using Kind = InputKind;
using Triple = std::vector<uint64_t>;
inline Triple counts_of(const v1::Process& process, const std::string& name, uint32_t event) {
  const v1::Count count = count_of(row_of(process, name), event);
  return {count.self(), count.total(), count.workers()};
}

inline const v1::Balance& balance_of(const v1::Process& process, uint32_t event) {
  return process.summaries(0).balances(static_cast<int>(event));
}

}  // namespace opstat::profile
