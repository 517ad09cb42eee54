#include "daemon/counters/thread_list.h"

#include <fmt/format.h>
#include <opstat/abi.h>

#include <map>

#include "opstat/v1/report.pb.h"
#include "profile/report/caveat.h"

namespace opstat::daemon {
namespace {

std::string way_of_reading(uint64_t read_by) {
#ifdef __x86_64__
  if (read_by == OPSTAT_READ_BY_REGISTER) return "rdpmc";
#else
  if (read_by == OPSTAT_READ_BY_REGISTER) return "mrs";
#endif
  return read_by == OPSTAT_READ_BY_SYSCALL || read_by == OPSTAT_READ_BY_SYSCALL_UNMAPPED ? "read"
                                                                                         : "";
}

std::optional<std::string> why_left_out(const ThreadFacts& thread) {
  if (thread.read_by == OPSTAT_READ_NO_DESCRIPTOR) {
    return "opstat takes at most a quarter of the program's file descriptors; raise `ulimit -n`";
  }
  if (thread.read_by == OPSTAT_READ_FAILED) return "the program closed the counters' descriptor";
  if (thread.lacks_ring) return thread.lacks_ring;
  return thread.lacks_counters ? thread.lacks_counters : thread.lacked_records;
}

std::string list_some(const std::vector<uint32_t>& tids) {
  constexpr size_t kShown = 4;
  const auto end = tids.begin() + static_cast<ptrdiff_t>(std::min(tids.size(), kShown));
  return fmt::format("{} {} ({}{})", tids.size(), tids.size() == 1 ? "thread" : "threads",
                     fmt::join(tids.begin(), end, ", "), end == tids.end() ? "" : ", ...");
}

}  // namespace

ThreadFacts& ThreadList::operator[](uint32_t tid) {
  if (const auto found = indices_.find(tid); found != indices_.end())
    return threads_.change(found->second);
  if (size() >= kMostListed) return unlisted_;
  indices_[tid] = size();
  ThreadFacts& added = threads_.push_back({});
  added.tid = tid;
  return added;
}

void describe_threads(const profile::SharedVector<ThreadFacts>& threads, v1::Process& out) {
  std::map<uint32_t, const ThreadFacts*> in_order;
  for (size_t index = 0; index < threads.size(); ++index)
    in_order[threads[index].tid] = &threads[index];
  std::map<std::string, std::vector<uint32_t>> left_out;
  std::vector<uint32_t> unmapped;
  for (const auto& [tid, each] : in_order) {
    const ThreadFacts& facts = *each;
    const std::optional<std::string> why = why_left_out(facts);
    if (why) left_out[*why].push_back(tid);
    if (facts.read_by == OPSTAT_READ_BY_SYSCALL_UNMAPPED) unmapped.push_back(tid);
    v1::Thread& thread = *out.add_threads();
    thread.set_tid(tid);
    thread.set_name(facts.name.empty() ? out.command() : facts.name);
    thread.set_marks(facts.marks);
    thread.set_read_by(way_of_reading(facts.read_by));
    thread.set_left_out(why.value_or(""));
  }
  using enum profile::Caveat::Kind;
  for (const auto& [why, tids] : left_out) add_caveat(out, kThreadsLeftOut, list_some(tids), why);
  if (!unmapped.empty()) add_caveat(out, kSlowReading, list_some(unmapped));
}

}  // namespace opstat::daemon
