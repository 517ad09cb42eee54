#include "collectors/perf/totals.h"

namespace opstat::collectors {
namespace {

// The time that an event of a thread has run is that thread's task-clock.
Totals::Values read_counter(const os::Fd& fd) {
  Totals::Values values;
  return read(fd.get(), &values, sizeof values) == sizeof values ? values : Totals::Values{};
}

}  // namespace

std::optional<Result<>> Totals::open(EventOpener& opener) {
  constexpr size_t kFewThreads = 64;
  const auto open_one = [&](uint32_t tid) {
    return opener
        .open({.purpose = OpenRequest::Purpose::kTotal,
               .tid = tid,
               .from_exec = from_exec_,
               .code = idle_or_faults(true)},
              -1)
        .map([&](os::Fd fd) { counters_.emplace_back(tid, std::move(fd)); });
  };
  auto outcome = threads_.open(
      open_one, [&] { counters_.clear(); }, threads_.threads() <= kFewThreads ? SIZE_MAX : 32);
  if (!outcome || !*outcome || from_exec_) return outcome;
  for (const auto& [tid, fd] : counters_) enable(fd);
  return outcome;
}

Totals::Values Totals::read() const {
  Values sum;
  for (const auto& [tid, fd] : counters_) {
    const Values values = read_counter(fd);
    sum.faults += values.faults;
    sum.cpu_ns += values.cpu_ns;
  }
  return sum;
}

std::vector<uint32_t> Totals::threads_on_cpu() const {
  std::vector<uint32_t> tids;
  for (const auto& [tid, fd] : counters_) {
    const uint64_t before = read_counter(fd).cpu_ns;
    if (read_counter(fd).cpu_ns > before) tids.push_back(tid);
  }
  return tids;
}

}  // namespace opstat::collectors
