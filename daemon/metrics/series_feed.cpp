#include "daemon/metrics/series_feed.h"

namespace opstat::daemon {
namespace {

// Not its owner, since any process can make itself root's.
uid_t shown_user(const Process& process) {
  return process.account().uid() == Accounts::kContainedRoot ? 0 : process.account().uid();
}

}  // namespace

void SeriesFeed::configure(const SeriesTable::Options& options,
                           const std::vector<collectors::Event>& events) {
  users_ = options.users;
  std::erase_if(finished_, [&](const Process* process) { return !shows(*process); });
  background_.post([&table = table_, options, events] { table.configure(options, events); });
  ++generation_;
}

bool SeriesFeed::shows(const Process& process) const {
  return process.has_markers() && !process.plan().is_off() && users_.has(shown_user(process));
}

// It does not catch up, so that a scrape changes nothing in how a process is counted.
void SeriesFeed::update(Process& process) {
  if (!shows(process) || finished_.contains(&process)) return;
  const bool is_last = process.finished_ns().has_value();
  // Its first labels stay. What it has counted so far comes with a later update.
  if (!is_last && process.awaits_pod(os::now_ns())) return;
  is_last ? void(finished_.insert(&process))
          : process.read_counters();  // which tell whether each event can be counted
  auto snapshot =
      std::make_shared<ProcessSnapshot>(snapshot_of(process, {.brief = true}, os::now_ns()));
  snapshot->context.balanced = is_last;
  background_.post(
      [&table = table_, key = &process, user = shown_user(process), snapshot, is_last] {
        table.update(key, user, *snapshot);
        if (is_last) table.forget(key);
      });
}

void SeriesFeed::forget(Process& process) {
  update(process);
  if (!finished_.erase(&process) && shows(process))
    background_.post([&table = table_, key = &process] { table.forget(key); });
}

}  // namespace opstat::daemon
